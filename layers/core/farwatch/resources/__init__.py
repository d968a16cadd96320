"""Resources: what people create, edit and delete in a workspace, all by one set of rules."""
