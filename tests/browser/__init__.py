"""A package, so that Playwright, whose event loop blocks `asyncio.run`, stops after these tests."""
