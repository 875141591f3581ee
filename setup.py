"""One description of the package for pip and for colcon."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "dctnet_ros"
MANIFEST = ElementTree.parse("package.xml")
JETPACK_6 = "platform_machine == 'aarch64' and python_version < '3.11'"


def files_in(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).glob("*.*"))


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    # dctnet_ros/engines and dctnet_ros/config are links to the folders beside this file.
    packages=[*find_packages(include=[NAME, f"{NAME}.*"]), f"{NAME}.engines", f"{NAME}.config"],
    package_data={
        "": ["py.typed", "*.html", "*.jinja"],
        f"{NAME}.engines": ["*.*"],
        f"{NAME}.config": ["*.*"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/hook", ["resource/dctnet_on_path.dsv"]),
        (f"share/{NAME}/launch", files_in("launch")),
        (f"share/{NAME}/config", files_in("config")),
    ],
    install_requires=[
        "backports.zstd>=1.0; python_version < '3.14'",
        "filelock>=3.6",
        "jinja2>=3.0",
        "matplotlib>=3.8",
        "numba>=0.59",
        "numpy>=1.26",
        "onnx>=1.16",
        "onnxruntime>=1.18.1; platform_machine != 'aarch64'",
        # The releases between abort on import if a Jetson's power mode has cores switched off.
        f"onnxruntime==1.18.1; {JETPACK_6}",
        "onnxruntime>=1.27; platform_machine == 'aarch64' and python_version >= '3.11'",
        "opencv-contrib-python-headless>=4.8",
        "pillow>=9.1",
        "psutil>=5.9",
        "pyyaml>=6.0",
        "rosbags>=0.11.9,<0.12",
        "safetensors>=0.4",
        "scikit-image>=0.22",
        "scipy>=1.11",
        "tifffile>=2023.2.2",
        "tqdm>=4.58",
        "typer>=0.16",
    ],
    extras_require={
        # PyTorch brings a setuptools with which colcon fails on Ubuntu 22.04's `packaging`.
        "torch": ["torch>=2.5", "packaging>=24.2"],
        # TensorRT itself comes from JetPack, or from `pip install tensorrt` on a desktop.
        "tensorrt": ["cuda-python>=12.6.2", f"cuda-python<13; {JETPACK_6}", "polygraphy>=0.53.6"],
        # ROS 2 Jazzy as wheels, for the demo and the tests where no ROS is installed.
        "ros-wheels": [
            "ros-rclpy[fastrtps]==7.1.6",
            "ros-sensor-msgs==5.3.6",
            "ros-diagnostic-msgs==5.3.6",
        ],
        "test": [
            "cuda-bindings",
            f"cuda-bindings<13; {JETPACK_6}",
            "hypothesis",
            "polygraphy>=0.53.6",
            "pytest>=8.2",
            "pytest-timeout",
            "tensorrt-rtx==1.7.1.116; platform_machine == 'x86_64'",
        ],
        "lint": [
            "import-linter~=2.18",
            "mypy~=2.5.0",
            "ruff~=0.17.8",
            "types-psutil",
            "types-PyYAML",
            "types-tqdm",
        ],
    },
    entry_points={
        "console_scripts": [
            "dctnet = dctnet_ros.cli.main:main",
            "dctnet_node = dctnet_ros.node.main:main",
        ],
    },
)
