# OAK-D SR PoE (ToF), with depthai-ros and its rgbtof pipeline.
/**:
  ros__parameters:
    format_version: 1
    rgb_topic: oak/right/image_raw
    depth_topic: oak/tof/image_raw
    # The device aligns depth to the right camera, but tof/camera_info still describes the ToF.
    depth_info_topic: oak/right/camera_info
    lambda_gain: 1.0
