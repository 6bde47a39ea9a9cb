"""The blend for sets of labels: a Boltzmann machine whose fields are linear and from networks."""
