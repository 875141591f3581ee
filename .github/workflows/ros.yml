# Builds and tests in the official ROS 2 images, which have launch, message_filters and cv_bridge.
name: ROS 2

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  colcon:
    name: ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size=1g
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/dctnet_ros

      - name: Install
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install -y --from-paths src --skip-keys "python3-onnxruntime-pip python3-rosbags-pip"
          python3 -m venv --system-site-packages .venv
          .venv/bin/pip install --upgrade pip
          .venv/bin/pip install torch --index-url https://download.pytorch.org/whl/cpu
          .venv/bin/pip install "./src/dctnet_ros[test]" "numpy<2" "setuptools<80" "packaging>=24.2"
          .venv/bin/pip uninstall -y dctnet_ros

      - name: Build and test
        run: |
          # shellcheck disable=SC1090
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          .venv/bin/python -m colcon build
          # shellcheck disable=SC1091
          source install/setup.bash
          dctnet demo --frames 10
          DCTNET_REQUIRE_TF=1 .venv/bin/python -m colcon test \
            --event-handlers console_direct+ --return-code-on-test-failure
