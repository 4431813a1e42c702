"""Running the site: the server, the worker, backups, and the staff dashboard."""
