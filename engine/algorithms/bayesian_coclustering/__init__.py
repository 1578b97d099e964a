"""Multiple co-clustering with Gaussian blocks (Tokuda et al.), by variational Bayes.

Each feature belongs to one view and, in it, to one feature cluster. Each view has its own clusters of subjects.
A block, one subject cluster by one feature cluster, has a mean and a precision.
"""
