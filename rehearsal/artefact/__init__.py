"""The arm64 layers that a deploy uploads, run under qemu by AWS's runtime client, within Lambda's limits."""
