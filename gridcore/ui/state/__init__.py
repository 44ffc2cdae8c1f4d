"""The state model of the pages: URL state, browser events, links, background jobs and run snapshots."""
