"""Pages and htmx fragments. They read requests and call the services; they decide nothing."""
