# Kinect v2, with kinect2_bridge and its publish_tf on.
/**:
  ros__parameters:
    format_version: 1
    rgb_topic: kinect2/hd/image_color_rect
    depth_topic: kinect2/sd/image_depth_rect
    # Their camera_info still holds the distortion that the bridge has removed.
    rgb_rectified: true
    depth_rectified: true
    lambda_gain: 1.0
