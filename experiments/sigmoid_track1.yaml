# Yee and Teo's sigmoid network on their track 1, an oval.
extends: snn_track1
controller: {name: sigmoid, hidden: [6]}
