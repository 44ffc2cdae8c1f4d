"""The Risk page: N-k contingency screening."""
