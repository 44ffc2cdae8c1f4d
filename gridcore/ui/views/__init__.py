"""One package for each page. Views do not import each other."""
