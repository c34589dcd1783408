"""From a request to studies, and from studies to trials."""
