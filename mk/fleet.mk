# A fleet on loopback. FLEET_FLAGS=-any-ports leaves ports 4222, 6222 and 8080 alone.

.PHONY: fleet nats-server

nats-server:
	go build -trimpath -o .tools/nats-server github.com/nats-io/nats-server/v2

fleet: build ## Run three NATS servers, two gateways and four workers until Ctrl-C
	go build -trimpath -o .tools/fleet-up ./internal/serve/fleet/loopback/up
	exec .tools/fleet-up $(FLEET_FLAGS)
