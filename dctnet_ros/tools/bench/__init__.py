"""What `dctnet bench` measures without ROS: speed, cost, peers and the machine itself."""
