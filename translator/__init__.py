"""The steps between a model's calls that turn a document into a policy, and a case in prose into its facts.

They need only the standard library, so an exported program holds the same code.
"""
