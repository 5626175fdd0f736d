"""MuJoCo Playground's DM Control tasks: MJX is the twin, and MuJoCo's C engine the real one."""
