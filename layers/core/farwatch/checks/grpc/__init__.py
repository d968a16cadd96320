"""The gRPC health check."""
