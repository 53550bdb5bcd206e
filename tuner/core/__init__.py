"""What passes between the layers, and the small tools that all of them use."""
