# Orbbec Femto Bolt and Mega, with OrbbecSDK_ROS2. Works with its depth_registration on or off.
/**:
  ros__parameters:
    format_version: 1
    rgb_topic: camera/color/image_raw
    depth_topic: camera/depth/image_raw
    lambda_gain: 1.0
