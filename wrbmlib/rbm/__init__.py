"""The core that every model here shares: units, energy, learning, and the plain estimators."""
