"""Where alerts are delivered, and the couriers that take them there."""
