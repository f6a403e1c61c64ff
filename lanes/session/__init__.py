"""Plans a lane, opens its targets, and schedules its cells."""
