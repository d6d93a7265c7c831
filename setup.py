"""The folders sit at the top of the repository, and install under the one name `code_prompting`."""

from setuptools import find_packages, setup

setup(packages=["code_prompting", *(f"code_prompting.{name}" for name in find_packages())])
