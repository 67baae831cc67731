"""The director: it keeps track of the scene, of who knows what and of what is owed."""
