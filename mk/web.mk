# The client for browsers and Node, in web/. Only a release needs Node besides.

.PHONY: web web-check web-test setup-node

web: web/node_modules/.package-lock.json ## Build the npm package in web/dist, and the page in bin/argos-web
	cd web && npm run page

web-check: web/node_modules/.package-lock.json ## Type-check and lint the web client
	cd web && npm run check

web-test: web/node_modules/.package-lock.json build nats-server ## Test the web client against real servers
	@scripts/install-packages scripts/packages/web.txt
	cd web && npm test

web/node_modules/.package-lock.json: web/package-lock.json | setup-node
	cd web && npm ci --no-audit --no-fund --ignore-scripts

setup-node:
	@node -e 'const [a, b] = process.versions.node.split("."); process.exit(100 * a + +b < 2019 ? 1 : 0)' 2>/dev/null \
		&& command -v npm >/dev/null \
		|| { echo "The web client needs Node 20.19 or later, and npm. Install them, and try again." >&2; exit 1; }
