"""What `oaktd study` and `oaktd tune` are made of. The commands and their files are the public part."""
