"""The works that the methods text cites."""

TOKUDA = (
    "Tokuda T, Yoshimoto J, Shimizu Y, Okada G, Takamura M, Okamoto Y, Yamawaki S, Doya K (2017). Multiple "
    "co-clustering based on nonparametric mixture models with heterogeneous marginal distributions. PLOS ONE "
    "12:e0186566."
)
WARD = (
    "Ward JH (1963). Hierarchical grouping to optimize an objective function. Journal of the American Statistical "
    "Association 58:236-244."
)
SILHOUETTE = (
    "Rousseeuw PJ (1987). Silhouettes: a graphical aid to the interpretation and validation of cluster analysis. "
    "Journal of Computational and Applied Mathematics 20:53-65."
)
PERMUTATION = (
    "Winkler AM, Ridgway GR, Webster MA, Smith SM, Nichols TE (2014). Permutation inference for the general linear "
    "model. NeuroImage 92:381-397."
)
