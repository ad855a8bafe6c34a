openapi: 3.1.0
info: {title: Keyprint, version: "1", description: docs/api.md has the meaning of each field and the limits.}
security: [{token: []}]
paths:
  /v1/keystrokes:
    post:
      summary: Send a batch of keys
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [stream, seq, keys]
              properties:
                stream: {$ref: "#/components/schemas/Name"}
                seq: {type: integer, minimum: 0}
                device: {$ref: "#/components/schemas/Device"}
                keys: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/Key"}}
      responses:
        "202": {description: The batch is durable.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/phrases/{name}:
    post:
      summary: Judge, and if vouched for enrol, one typing of a fixed phrase
      parameters: [{name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [keys]
              properties:
                attempt: {$ref: "#/components/schemas/Name"}
                corrected: {type: boolean}
                device: {$ref: "#/components/schemas/Device"}
                keys: {type: array, minItems: 4, maxItems: 64, items: {$ref: "#/components/schemas/Key"}}
      responses:
        "200":
          description: The verdict.
          content:
            application/json:
              schema:
                type: object
                required: [phrase, attempt, verdict, accepted, enrolled]
                properties:
                  phrase: {type: string}
                  attempt: {type: string}
                  verdict: {enum: [accepted, rejected, learning, incomparable]}
                  accepted: {type: boolean}
                  enrolled: {type: boolean}
                  distance: {type: number}
                  p_value: {type: number}
                  reason: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{sid}:
    get:
      summary: A session's risk (analyst or admin)
      parameters:
        - {name: sid, in: path, required: true, schema: {type: string}}
        - {name: user, in: query, schema: {type: string}, description: Needed only if users share session ids.}
      responses:
        "200":
          description: The session.
          content:
            application/json:
              schema:
                type: object
                required: [user, session, state, keys, reasons, evidence]
                properties:
                  user: {type: string}
                  session: {type: string}
                  state: {enum: [learning, unknown, low, medium, high]}
                  keys: {type: integer}
                  reasons: {type: array, items: {type: string}}
                  evidence: {type: number}
                  finding: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /v1/users/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: The state of a user's profile (analyst or admin)
      responses:
        "200":
          description: The profile's state.
          content:
            application/json:
              schema:
                type: object
                required: [user, state, enrolments]
                properties:
                  user: {type: string}
                  state: {enum: [learning, ready]}
                  enrolments:
                    type: array
                    items:
                      type: object
                      required: [device, ready]
                      properties:
                        device: {$ref: "#/components/schemas/Device"}
                        keys: {type: integer}
                        phrase: {type: string}
                        samples: {type: integer}
                        ready: {type: boolean}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Erase a user (admin)
      responses:
        "202":
          description: The erasure is durable.
          content:
            application/json:
              schema: {type: object, required: [applied], properties: {applied: {type: boolean}}}
        default: {$ref: "#/components/responses/Problem"}
  /healthz:
    get: {summary: The process lives, security: [], responses: {"200": {description: It does.}}}
  /readyz:
    get:
      summary: The process reaches its storage
      security: []
      responses:
        "200": {description: It does.}
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, bearerFormat: JWT}
  schemas:
    Name: {type: string, minLength: 1, maxLength: 256}
    Device: {enum: [keyboard, touch]}
    Key:
      type: object
      required: [press, release]
      properties:
        press: {type: number}
        release: {type: number}
        key: {type: string, description: A W3C KeyboardEvent.code or a class name.}
  responses:
    Problem:
      description: An RFC 9457 problem document. 429 and 503 have Retry-After.
      content:
        application/problem+json:
          schema:
            type: object
            properties: {type: {type: string}, title: {type: string}, status: {type: integer}, detail: {type: string}}
