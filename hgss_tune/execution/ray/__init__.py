"""The executor for several cores, GPUs and clusters. Nothing else imports Ray."""
