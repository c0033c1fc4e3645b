"""What runs in a browser: scripts, styles and templates that need no network, and the Python that feeds them."""
