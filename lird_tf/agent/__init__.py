"""Actor, Critic, replay, noise and the DDPG update."""
