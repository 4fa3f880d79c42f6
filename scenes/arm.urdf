<?xml version="1.0"?>
<!-- A six-axis arm with a spherical wrist and 0.92 m of reach. At q = 0 its forearm is level and
     its tool points down, in the orientation (1, 0, 0, 0). The fingers slide along the tool's y axis,
     each `grip` metres from the middle. -->
<robot name="arm">
  <material name="shell"><color rgba="0.95 0.5 0.13 1"/></material>
  <material name="trim"><color rgba="0.19 0.21 0.25 1"/></material>

  <link name="base">
    <inertial><origin xyz="0 0 0.05"/><mass value="4"/>
      <inertia ixx="0.011" iyy="0.011" izz="0.016" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.05"/><geometry><cylinder radius="0.085" length="0.1"/></geometry></collision>
    <visual><origin xyz="0 0 0.01"/><geometry><cylinder radius="0.115" length="0.02"/></geometry><material name="trim"/></visual>
    <visual><origin xyz="0 0 0.06"/><geometry><cylinder radius="0.085" length="0.08"/></geometry><material name="trim"/></visual>
  </link>

  <joint name="waist" type="revolute">
    <parent link="base"/><child link="turret"/><origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>
    <limit lower="-3.05" upper="3.05" effort="150" velocity="3"/>
  </joint>
  <link name="turret">
    <inertial><origin xyz="0 0 0.08"/><mass value="3.5"/>
      <inertia ixx="0.017" iyy="0.017" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.1"/><geometry><sphere radius="0.09"/></geometry></collision>
    <visual><origin xyz="0 0 0.06"/><geometry><cylinder radius="0.075" length="0.12"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0 0.12"/><geometry><sphere radius="0.075"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0.04 0.12" rpy="1.5708 0 0"/><geometry><cylinder radius="0.062" length="0.08"/></geometry><material name="trim"/></visual>
  </link>

  <joint name="shoulder" type="revolute">
    <parent link="turret"/><child link="upper_arm"/><origin xyz="0 0 0.12"/><axis xyz="0 1 0"/>
    <limit lower="-1.9" upper="1.9" effort="150" velocity="3"/>
  </joint>
  <link name="upper_arm">
    <inertial><origin xyz="0 0.12 0.18"/><mass value="4"/>
      <inertia ixx="0.085" iyy="0.085" izz="0.006" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0.12 0.195"/><geometry><cylinder radius="0.05" length="0.5"/></geometry></collision>
    <visual><origin xyz="0 0.12 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.072" length="0.09"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0.122 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.054" length="0.1"/></geometry><material name="trim"/></visual>
    <visual><origin xyz="0 0.12 0.2"/><geometry><cylinder radius="0.042" length="0.4"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0.12 0.4" rpy="1.5708 0 0"/><geometry><cylinder radius="0.06" length="0.09"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0.122 0.4" rpy="1.5708 0 0"/><geometry><cylinder radius="0.044" length="0.1"/></geometry><material name="trim"/></visual>
  </link>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="upper_forearm"/><origin xyz="0 0 0.4"/><axis xyz="0 1 0"/>
    <limit lower="-3.0" upper="1.2" effort="80" velocity="3.5"/>
  </joint>
  <link name="upper_forearm">
    <inertial><origin xyz="0.03 0 0"/><mass value="2"/>
      <inertia ixx="0.004" iyy="0.007" izz="0.007" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0.04 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.058" length="0.2"/></geometry></collision>
    <visual><origin xyz="0 0.04 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.054" length="0.08"/></geometry><material name="trim"/></visual>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.058"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0.06 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.058" length="0.12"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0.13 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.05" length="0.02"/></geometry><material name="trim"/></visual>
  </link>

  <joint name="forearm_roll" type="revolute">
    <parent link="upper_forearm"/><child link="forearm"/><origin xyz="0.14 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-3.1" upper="3.1" effort="30" velocity="5"/>
  </joint>
  <link name="forearm">
    <inertial><origin xyz="0.1 0 0"/><mass value="1.2"/>
      <inertia ixx="0.0012" iyy="0.005" izz="0.005" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0.12 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.045" length="0.24"/></geometry></collision>
    <visual><origin xyz="0.1 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.038" length="0.2"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0.2 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.046" length="0.086"/></geometry><material name="shell"/></visual>
  </link>

  <joint name="wrist_pitch" type="revolute">
    <parent link="forearm"/><child link="wrist"/><origin xyz="0.2 0 0" rpy="3.141592653589793 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-3.7" upper="0.6" effort="30" velocity="5"/>
  </joint>
  <link name="wrist">
    <inertial><origin xyz="0 0 0.02"/><mass value="0.7"/>
      <inertia ixx="0.001" iyy="0.001" izz="0.0007" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.01"/><geometry><sphere radius="0.05"/></geometry></collision>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.034" length="0.098"/></geometry><material name="trim"/></visual>
    <visual><origin xyz="0 0 0.0325"/><geometry><cylinder radius="0.033" length="0.065"/></geometry><material name="trim"/></visual>
  </link>

  <joint name="wrist_roll" type="revolute">
    <parent link="wrist"/><child link="hand"/><origin xyz="0 0 0.065"/><axis xyz="0 0 1"/>
    <limit lower="-6.2" upper="6.2" effort="20" velocity="6"/>
  </joint>
  <link name="hand">
    <inertial><origin xyz="0 0 0.025"/><mass value="0.7"/>
      <inertia ixx="0.0012" iyy="0.0004" izz="0.0013" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.03"/><geometry><box size="0.05 0.14 0.04"/></geometry></collision>
    <visual><origin xyz="0 0 0.006"/><geometry><cylinder radius="0.039" length="0.012"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0 0.027"/><geometry><box size="0.05 0.13 0.03"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0 0.044"/><geometry><box size="0.034 0.14 0.012"/></geometry><material name="trim"/></visual>
  </link>

  <joint name="grip" type="prismatic">
    <parent link="hand"/><child link="left_finger"/><origin xyz="0 0 0.05"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.055" effort="40" velocity="0.25"/>
  </joint>
  <link name="left_finger">
    <inertial><origin xyz="0 0.006 0.035"/><mass value="0.15"/>
      <inertia ixx="8e-05" iyy="9e-05" izz="2e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0.006 0.0375"/><geometry><box size="0.028 0.012 0.075"/></geometry></collision>
    <visual><origin xyz="0 0.006 0.0375"/><geometry><box size="0.028 0.012 0.075"/></geometry><material name="trim"/></visual>
  </link>

  <joint name="grip_mirror" type="prismatic">
    <parent link="hand"/><child link="right_finger"/><origin xyz="0 0 0.05"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.055" effort="40" velocity="0.25"/><mimic joint="grip"/>
  </joint>
  <link name="right_finger">
    <inertial><origin xyz="0 -0.006 0.035"/><mass value="0.15"/>
      <inertia ixx="8e-05" iyy="9e-05" izz="2e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 -0.006 0.0375"/><geometry><box size="0.028 0.012 0.075"/></geometry></collision>
    <visual><origin xyz="0 -0.006 0.0375"/><geometry><box size="0.028 0.012 0.075"/></geometry><material name="trim"/></visual>
  </link>

  <joint name="tool" type="fixed">
    <parent link="hand"/><child link="tool"/><origin xyz="0 0 0.115"/>
  </joint>
  <link name="tool"/>
</robot>
