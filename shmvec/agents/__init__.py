"""Envs with several agents, in the form in which the backends step them: each as one joint env."""
