# Azure Kinect DK, with Azure_Kinect_ROS_Driver. Extrinsics come from its static TF.
/**:
  ros__parameters:
    format_version: 1
    rgb_topic: rgb/image_raw
    depth_topic: depth/image_raw
    lambda_gain: 1.0
