"""Incidents: the data model, seeded generators and suites."""
