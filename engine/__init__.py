"""Everything that computes. Nothing here imports Dash, Plotly or Flask."""
