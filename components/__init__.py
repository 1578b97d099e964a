"""Everything that knows Dash or Plotly."""
