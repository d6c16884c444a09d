openapi: 3.0.3
info:
  title: Argos
  version: "1"
  license: { name: Apache-2.0 }
  description: >-
    Nothing that this API returns can be trusted until its evidence has been
    verified. docs/spec/protocol.md specifies the binary bodies and the checks.
security:
  - {}
  - client: []
paths:
  /healthz:
    get:
      operationId: health
      summary: Answers while the process runs.
      security: []
      responses:
        "200": { $ref: "#/components/responses/Text" }
        default: { $ref: "#/components/responses/Problem" }
    head:
      operationId: healthHead
      summary: The same, without a body.
      security: []
      responses:
        "200": { description: The process runs. }
  /readyz:
    get:
      operationId: ready
      summary: Answers 200 while the monitor is up, every undamaged dataset is loaded and batches can be logged, and 503 otherwise.
      security: []
      responses:
        "200": { $ref: "#/components/responses/Text" }
        default: { $ref: "#/components/responses/Problem" }
    head:
      operationId: readyHead
      summary: The same, without a body.
      security: []
      responses:
        "200": { description: The server is ready. }
        "503": { description: The server is not ready. }
  /openapi.yaml:
    get:
      operationId: openAPI
      summary: This document.
      security: []
      responses:
        "200":
          description: The document.
          content: { application/yaml: {} }
        default: { $ref: "#/components/responses/Problem" }
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics. This is the one route that takes a metrics token.
      responses:
        "200": { $ref: "#/components/responses/Text" }
        default: { $ref: "#/components/responses/Problem" }
  /v1/policy:
    get:
      operationId: policy
      summary: The auditor's signed policy.
      security: []
      responses:
        "200": { $ref: "#/components/responses/Text" }
        default: { $ref: "#/components/responses/Problem" }
  /v1/services:
    get:
      operationId: listServices
      summary: Every dataset, and every application that has none.
      responses:
        "200":
          description: The listing.
          content: { application/json: { schema: { $ref: "#/components/schemas/Listing" } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/services/{name}:
    get:
      operationId: getService
      summary: One service and its statements.
      parameters:
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: The service.
          content: { application/json: { schema: { $ref: "#/components/schemas/Service" } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/services/{name}/exchanges:
    post:
      operationId: openExchange
      summary: Opens an exchange and makes its first call.
      description: >-
        The body is the input, of at most 64 MiB.
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/statement"
        - $ref: "#/components/parameters/nonce"
        - $ref: "#/components/parameters/more"
        - $ref: "#/components/parameters/keys"
        - $ref: "#/components/parameters/upload"
        - $ref: "#/components/parameters/worker"
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "200": { $ref: "#/components/responses/Reply" }
        default: { $ref: "#/components/responses/Problem" }
  /v1/services/{name}/probe:
    post:
      operationId: probe
      summary: An exchange of no calls, whose evidence shows the machine's PCRs.
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/statement"
        - $ref: "#/components/parameters/nonce"
        - $ref: "#/components/parameters/worker"
      responses:
        "200": { $ref: "#/components/responses/Reply" }
        default: { $ref: "#/components/responses/Problem" }
  /v1/exchanges/{exchange}:
    post:
      operationId: continueExchange
      summary: Makes an open exchange's next call.
      parameters:
        - $ref: "#/components/parameters/exchange"
        - $ref: "#/components/parameters/more"
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "200": { $ref: "#/components/responses/Reply" }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: abandonExchange
      summary: Ends an open exchange without a receipt.
      parameters:
        - $ref: "#/components/parameters/exchange"
      responses:
        "204": { description: Done. }
        default: { $ref: "#/components/responses/Problem" }
  /v1/identity:
    get:
      operationId: identity
      summary: The TPM's keys and certificates.
      parameters:
        - $ref: "#/components/parameters/worker"
      responses:
        "200": { $ref: "#/components/responses/Bytes" }
        default: { $ref: "#/components/responses/Problem" }
  /v1/identity/activate:
    post:
      operationId: activate
      summary: Has the TPM answer a credential activation challenge of at most 4 KiB.
      parameters:
        - $ref: "#/components/parameters/worker"
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "200": { $ref: "#/components/responses/Bytes" }
        default: { $ref: "#/components/responses/Problem" }
  /v1/identity/event-log:
    get:
      operationId: eventLog
      summary: The firmware's event log.
      parameters:
        - $ref: "#/components/parameters/worker"
      responses:
        "200": { $ref: "#/components/responses/Bytes" }
        default: { $ref: "#/components/responses/Problem" }
  /v1/batches:
    get:
      operationId: batches
      summary: A page of the log of batch heads and quotes.
      parameters:
        - $ref: "#/components/parameters/from"
      responses:
        "200": { $ref: "#/components/responses/Bytes" }
        default: { $ref: "#/components/responses/Problem" }
  /v1/datasets/{name}/publications:
    get:
      operationId: publications
      summary: The publisher's chain of signed notes, oldest first.
      parameters:
        - $ref: "#/components/parameters/name"
      responses:
        "200": { $ref: "#/components/responses/Text" }
        default: { $ref: "#/components/responses/Problem" }
  /v1/workers:
    get:
      operationId: workers
      summary: The machines behind this server.
      responses:
        "200":
          description: The workers.
          content: { application/json: { schema: { $ref: "#/components/schemas/Workers" } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/status:
    get:
      operationId: status
      summary: The state of each machine and service.
      responses:
        "200":
          description: The status.
          content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } }
        default: { $ref: "#/components/responses/Problem" }
  /v1/admin/datasets/{name}:
    put:
      operationId: publish
      summary: Publishes a dataset, a delta or a new signature.
      description: >-
        Answers once the new version is stored and being served. After an error the old one goes on serving.
      security: [{ admin: [] }]
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/mode"
        - $ref: "#/components/parameters/commitment"
        - $ref: "#/components/parameters/base"
        - $ref: "#/components/parameters/shards"
        - $ref: "#/components/parameters/publication"
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "204": { description: Done. }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: unpublish
      summary: Stops serving a published dataset, and deletes the server's copy.
      security: [{ admin: [] }]
      parameters:
        - $ref: "#/components/parameters/name"
      responses:
        "204": { description: Done. }
        default: { $ref: "#/components/responses/Problem" }
components:
  securitySchemes:
    client: { type: http, scheme: bearer, description: Needed once the operator has made a client token. A public dataset needs none. An admin token works too. }
    admin: { type: http, scheme: bearer, description: "Needs TLS, except on loopback." }
  parameters:
    name:
      name: name
      in: path
      required: true
      description: A dataset, or an application that has none.
      schema: { $ref: "#/components/schemas/Name" }
    exchange:
      name: exchange
      in: path
      required: true
      description: The last reply's Argos-Exchange header.
      schema: { $ref: "#/components/schemas/Name" }
    statement:
      name: statement
      in: query
      required: true
      description: The digest of the statement that the input was formed for.
      schema: { $ref: "#/components/schemas/Digest" }
    nonce:
      name: nonce
      in: query
      required: true
      description: 32 fresh random bytes.
      schema: { $ref: "#/components/schemas/Digest" }
    more:
      name: more
      in: query
      description: Keeps the exchange open, in place of returning its evidence.
      schema: { type: boolean, default: false }
    keys:
      name: keys
      in: query
      description: The evaluation keys that the exchange uses. A hint for a fleet, not attested.
      schema: { $ref: "#/components/schemas/Digest" }
    upload:
      name: upload
      in: query
      description: The exchange uploads those keys. A hint for a fleet, not attested.
      schema: { type: boolean, default: false }
    worker:
      name: worker
      in: query
      description: One machine of a fleet.
      schema: { $ref: "#/components/schemas/Name" }
    from:
      name: from
      in: query
      description: The number of the first batch.
      schema: { type: integer, minimum: 0, default: 0 }
    mode:
      name: mode
      in: query
      description: Whether the body is a dataset file, a delta, or empty because only the signature is new.
      schema: { type: string, enum: [full, delta, renew], default: full }
    commitment:
      name: commitment
      in: query
      required: true
      description: What the new version must commit to.
      schema: { $ref: "#/components/schemas/Digest" }
    base:
      name: base
      in: query
      description: The commitment that a delta applies to.
      schema: { $ref: "#/components/schemas/Digest" }
    shards:
      name: shards
      in: query
      description: How many parts a fleet splits the dataset into, or 0 for as many as before. A single server holds it whole.
      schema: { type: integer, minimum: 0, maximum: 1024, default: 0 }
    publication:
      name: Argos-Publication
      in: header
      description: The publisher's signed note.
      schema: { type: string, format: byte }
  requestBodies:
    Bytes:
      content: { application/octet-stream: { schema: { type: string, format: binary } } }
  responses:
    Bytes:
      description: Binary data.
      content: { application/octet-stream: { schema: { type: string, format: binary } } }
    Text:
      description: Text.
      content: { text/plain: { schema: { type: string } } }
    Reply:
      description: A 32-bit big-endian length, that many bytes of evidence, and the output. While the exchange stays open the length is 0.
      headers:
        Argos-Exchange:
          description: The name of the exchange, while it stays open.
          schema: { $ref: "#/components/schemas/Name" }
      content: { application/octet-stream: { schema: { type: string, format: binary } } }
    Problem:
      description: An RFC 9457 problem. It is not attested, and it ends the exchange if the call reached the enclave.
      headers:
        Retry-After:
          description: Seconds to wait, with every 429 and 503.
          schema: { type: integer, minimum: 1 }
      content: { application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } } }
  schemas:
    Digest: { type: string, pattern: "^[0-9a-fA-F]{64}$" }
    Name: { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$" }
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type:
          type: string
          description: >-
            urn:argos:problem: and one of invalid (400), unauthorized (401), forbidden (403),
            not-found (404), wrong-method (405), too-slow (408), conflict (409), gone (410),
            keys-missing (412), too-large (413), rate-limited (429), quota-exceeded (429),
            failed (500) and busy (503).
        title: { type: string }
        status: { type: integer }
        detail: { type: string }
    Service:
      type: object
      required: [name, statements]
      properties:
        name: { $ref: "#/components/schemas/Name" }
        statements:
          description: The encoded statement of each shard that is up, in order. Empty while loading.
          type: array
          items: { type: string, format: byte }
        publication: { type: string, description: The publisher's signed note for this version. }
    Listing:
      type: object
      required: [services]
      properties:
        services: { type: array, items: { $ref: "#/components/schemas/Service" } }
    Worker:
      type: object
      required: [id, started]
      properties:
        id: { $ref: "#/components/schemas/Name" }
        started: { type: string, format: date-time }
    Workers:
      type: object
      required: [workers]
      properties:
        workers: { type: array, items: { $ref: "#/components/schemas/Worker" } }
    Status:
      type: object
      required: [ready, workers]
      properties:
        ready: { type: boolean }
        problems: { type: array, items: { type: string }, description: "A fleet's own, such as a shard that no worker holds." }
        workers:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Worker"
              - type: object
                required: [batches, exchanges, open_exchanges, waiting_calls, services]
                properties:
                  shard: { type: integer, description: "A fleet's number for the worker. Of N shards, it holds this one modulo N." }
                  problem: { type: string, description: Why the monitor or the TPM is not working. }
                  batches: { type: integer }
                  exchanges: { type: integer }
                  open_exchanges: { type: integer }
                  waiting_calls: { type: integer }
                  services: { type: array, items: { $ref: "#/components/schemas/ServiceStatus" } }
    ServiceStatus:
      type: object
      required: [name, ready, shard, shards, restarts]
      properties:
        name: { $ref: "#/components/schemas/Name" }
        application: { type: string }
        ready: { type: boolean }
        problem: { type: string }
        commitment: { $ref: "#/components/schemas/Digest" }
        shard: { type: integer }
        shards: { type: integer }
        version: { type: integer, description: The publisher's version number. }
        expires: { type: string, format: date-time }
        restarts: { type: integer }
