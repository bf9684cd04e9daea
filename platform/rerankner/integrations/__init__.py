"""RerankNER inside other people's tools."""
