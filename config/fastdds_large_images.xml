<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared-memory segment of 512 KiB is smaller than one image.
  dctnet_node loads this profile by itself. Give it to the camera's driver too:
    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds_large_images.xml
  With ROS_LOCALHOST_ONLY=1, use fastdds_localhost.xml: the UDP below is on every interface.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
