"""The two estimators that users call. Each joins a preset to users' files."""
