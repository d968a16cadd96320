"""The dashboard's routes. `farwatch_functions.api.pages` says how to write one."""
