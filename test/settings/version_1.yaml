/**:
  ros__parameters:
    format_version: 1
    camera: realsense
    model: clean
    backend: onnxruntime
    lambda_gain: 2.25
    output_scale: 0.5
    rectify_output: true
    depth_offset_px:
    - 1.5
    - -0.75
    depth_unit_m: 0.0001
    extrinsics:
    - 0.015
    - 0.0
    - 0.0
    - 0.0
    - 0.6
    - 0.0
    - 0.8
    sync_tolerance_s: 1.0e-05
    depth_info_topic: /tof/info
    rgb_transport: compressed
    depth_transport: compressedDepth
    depth_rectified: true
