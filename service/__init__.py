"""What joins the mathematics to the world: intake, learner, transports and commands."""
