"""Packaging. AllenNLP itself is installed with --no-deps, so its needs are declared here."""

from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

_LINES = Path("requirements-answer.txt").read_text(encoding="utf-8").splitlines()
ANSWERING_NEEDS = [line for line in _LINES if line and not line.startswith("#")]
ALLENNLP_NEEDS = [
    "base58",
    "cached-path>=1.8",
    "dill",
    "fairscale>=0.4.13",
    "h5py",
    "lmdb",
    "more-itertools",
    "nltk",
    "scikit-learn",
    "tensorboardX>=2.6",
    "termcolor",
]
ALLENNLP_MODELS_NEEDS = ["conllu", "ftfy", "word2number"]


class BuildWithHook(build_py):
    """Adds the start-up hook beside the package, and the experiments inside it."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            root = self.get_finalized_command("install").install_lib
        else:
            root = self.build_lib
            self.copy_tree("experiments", str(Path(root, "qa_plugins", "experiments")))
        self.copy_file("qa_plugins.pth", str(Path(root, "qa_plugins.pth")))


setup(
    name="qa_plugins",
    version="0.4.2",
    description="Extractive question answering as an AllenNLP plugin",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11.4",
    packages=find_packages(include=["qa_plugins", "qa_plugins.*"]),
    package_data={
        "qa_plugins": [
            "py.typed",
            "builtin/*",
            "sample/*",
            "sample/documents/*",
            "analysis/page/*",
            "serving/static/*",
        ]
    },
    install_requires=[
        "torch>=2.11",
        "transformers>=5.5,<6",  # before 5.5, a model's config could load code from the hub
        "spacy>=3.8,<4",
        "huggingface-hub",
        "jinja2",
        "jsonnet>=0.21",
        "matplotlib>=3.11",
        "onnx",
        "overrides>=7.7",
        "protobuf",
        "pyarrow",
        "safetensors",
        "scipy",
        "sentencepiece",
        *ANSWERING_NEEDS,
        *ALLENNLP_NEEDS,
        *ALLENNLP_MODELS_NEEDS,
    ],
    extras_require={
        "dev": [
            "httpx",
            "hypothesis",
            "import-linter",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
        ]
    },
    # AllenNLP's own script replaces this one. Until then, this one says how to install it.
    entry_points={
        "console_scripts": [
            "allennlp = qa_plugins.compat.launcher:run",
            "qa = qa_plugins.commands.qa:main",
        ]
    },
    cmdclass={"build_py": BuildWithHook},
)
