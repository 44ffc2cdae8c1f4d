"""The ASGI application around the pages: routes, middleware, navigation and start-up."""
