"""Copying a deployment between AWS and a data folder, which is what a backup holds."""
