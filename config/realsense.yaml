# RealSense D400 series, with realsense-ros. Leave its align_depth off.
/**:
  ros__parameters:
    format_version: 1
    rgb_topic: camera/camera/color/image_raw
    depth_topic: camera/camera/depth/image_rect_raw
    # Stereo edges are fat and ragged, so trust colour edges more.
    lambda_gain: 1.5
