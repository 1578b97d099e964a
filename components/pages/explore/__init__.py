"""The Explore page: `page` builds its layout and `controls` submits its jobs. The scripts in `assets/explore` render
its views from the responses of `routes` to the current query string."""
