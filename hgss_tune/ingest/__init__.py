"""From a user's tables, arrays or PyG data to one raw graph."""
