openapi: 3.1.0
info:
  title: Bobbin
  version: "1"
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: >-
    Every route of the embedded cluster and of the spec-driven master. api.md and control.md show
    how to find each server and its credential. Replies may gain fields. Requests with an unknown
    field are refused, except on YARN's routes.
servers:
  - url: http://127.0.0.1:8088
    description: The embedded cluster, for every tag but "control".
  - url: https://{host}:{port}
    description: A master, for the tag "control". The application's report has the host and port.
    variables: {host: {default: localhost}, port: {default: "443"}}
tags:
  - {name: yarn, description: "YARN's REST API, as the embedded cluster serves it. A path may end in a slash, and each GET also takes HEAD."}
  - {name: cluster, description: "The embedded cluster's own routes for clients."}
  - {name: protocol, description: "What a master says to the embedded resource manager, with YARN's semantics."}
  - {name: node, description: "The embedded cluster's node managers."}
  - {name: control, description: "The spec-driven master's control API."}
  - {name: open, description: "Served to anyone by the embedded cluster, and by a master at its tracking URL."}

paths:
  /ws/v1/cluster:
    get:
      operationId: yarnRoot
      tags: [yarn]
      summary: The same as /info
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The cluster.
          content: {application/json: {schema: {type: object, properties: {clusterInfo: {$ref: "#/components/schemas/YarnClusterInfo"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/info:
    get:
      operationId: yarnInfo
      tags: [yarn]
      summary: Describe the resource manager
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The cluster.
          content: {application/json: {schema: {type: object, properties: {clusterInfo: {$ref: "#/components/schemas/YarnClusterInfo"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/metrics:
    get:
      operationId: yarnMetrics
      tags: [yarn]
      summary: Sum up the cluster
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The totals.
          content: {application/json: {schema: {type: object, properties: {clusterMetrics: {$ref: "#/components/schemas/YarnMetrics"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/scheduler:
    get:
      operationId: yarnScheduler
      tags: [yarn]
      summary: Describe the pools, as the Capacity scheduler describes its queues
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The root queue, with a leaf for each pool.
          content: {application/json: {schema: {type: object, properties: {scheduler: {type: object, properties: {schedulerInfo: {$ref: "#/components/schemas/YarnScheduler"}}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/appstatistics:
    get:
      operationId: yarnStatistics
      tags: [yarn]
      summary: Count applications by state
      security: [{clusterSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/states"}
        - {name: applicationTypes, in: query, schema: {type: string}, description: One type at most.}
      responses:
        "200":
          description: An item for each state.
          content: {application/json: {schema: {type: object, properties: {appStatInfo: {type: object, properties: {statItem: {type: array, items: {$ref: "#/components/schemas/YarnStatistic"}}}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/nodes:
    get:
      operationId: yarnNodes
      tags: [yarn]
      summary: List nodes
      security: [{clusterSecret: []}]
      parameters:
        - {name: states, in: query, schema: {type: string}, description: "Node states, between commas."}
      responses:
        "200":
          description: The nodes; an empty object for none.
          content: {application/json: {schema: {type: object, properties: {nodes: {type: object, properties: {node: {type: array, items: {$ref: "#/components/schemas/YarnNode"}}}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/nodes/{node}:
    parameters: [{$ref: "#/components/parameters/node"}]
    get:
      operationId: yarnNode
      tags: [yarn]
      summary: Describe a node
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The node.
          content: {application/json: {schema: {type: object, properties: {node: {$ref: "#/components/schemas/YarnNode"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/new-application:
    post:
      operationId: yarnNewApplication
      tags: [yarn]
      summary: Reserve an application id
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The id and the largest container.
          content: {application/json: {schema: {$ref: "#/components/schemas/YarnReservation"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps:
    get:
      operationId: yarnApps
      tags: [yarn]
      summary: List applications
      security: [{clusterSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/states"}
        - {$ref: "#/components/parameters/finalStatus"}
        - {$ref: "#/components/parameters/user"}
        - {$ref: "#/components/parameters/queue"}
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/applicationTypes"}
        - {$ref: "#/components/parameters/applicationTags"}
        - {$ref: "#/components/parameters/startedTimeBegin"}
        - {$ref: "#/components/parameters/startedTimeEnd"}
        - {$ref: "#/components/parameters/finishedTimeBegin"}
        - {$ref: "#/components/parameters/finishedTimeEnd"}
        - {$ref: "#/components/parameters/limit"}
        - {name: state, in: query, schema: {type: string}, description: The older spelling of states.}
      responses:
        "200":
          description: The applications; an empty object for none.
          content: {application/json: {schema: {type: object, properties: {apps: {type: object, properties: {app: {type: array, items: {$ref: "#/components/schemas/YarnApp"}}}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: yarnSubmit
      tags: [yarn]
      summary: Submit an application
      description: >-
        As on YARN, bash parses the command and the environment's values, after <LOG_DIR>, <CPS>, {{ and }}
        are replaced. Safe to repeat.
      security: [{clusterSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/userName"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/YarnSubmission"}}}
      responses:
        "202":
          description: Accepted.
          headers: {Location: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: yarnApp
      tags: [yarn]
      summary: Describe an application
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The report.
          content: {application/json: {schema: {type: object, properties: {app: {$ref: "#/components/schemas/YarnApp"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}/appattempts:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: yarnAttempts
      tags: [yarn]
      summary: List an application's attempts
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {type: object, properties: {appAttempts: {type: object, properties: {appAttempt: {type: array, items: {$ref: "#/components/schemas/YarnAttempt"}}}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}/appattempts/{attempt}/containers:
    parameters: [{$ref: "#/components/parameters/app"}, {$ref: "#/components/parameters/attempt"}]
    get:
      operationId: yarnContainers
      tags: [yarn]
      summary: List an attempt's live containers, with those that it took over
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: Oldest first; an empty object for none.
          content: {application/json: {schema: {type: object, properties: {container: {type: array, items: {$ref: "#/components/schemas/YarnContainer"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}/appattempts/{attempt}/containers/{container}:
    parameters: [{$ref: "#/components/parameters/app"}, {$ref: "#/components/parameters/attempt"}, {$ref: "#/components/parameters/container"}]
    get:
      operationId: yarnContainer
      tags: [yarn]
      summary: Describe a live container, under the attempt that was granted it
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The container.
          content: {application/json: {schema: {type: object, properties: {container: {$ref: "#/components/schemas/YarnContainer"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}/queue:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: yarnQueue
      tags: [yarn]
      summary: Read an application's queue
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The queue.
          content: {application/json: {schema: {$ref: "#/components/schemas/YarnAppQueue"}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: yarnMove
      tags: [yarn]
      summary: Move an application to another queue
      description: >-
        Its containers and requests move with it. Refused if it has ended. Safe to repeat.
      security: [{clusterSecret: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/YarnAppQueue"}}}
      responses:
        "200":
          description: The queue now.
          content: {application/json: {schema: {$ref: "#/components/schemas/YarnAppQueue"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}/priority:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: yarnPriority
      tags: [yarn]
      summary: Read an application's priority
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The priority.
          content: {application/json: {schema: {$ref: "#/components/schemas/YarnAppPriority"}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: yarnSetPriority
      tags: [yarn]
      summary: Change an application's priority
      description: >-
        It does nothing to an application that has ended. Safe to repeat.
      security: [{clusterSecret: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/YarnAppPriority"}}}
      responses:
        "200":
          description: The priority now.
          content: {application/json: {schema: {$ref: "#/components/schemas/YarnAppPriority"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}/timeouts:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: yarnTimeouts
      tags: [yarn]
      summary: List an application's timeouts
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: Its lifetime, which is the only type.
          content: {application/json: {schema: {type: object, properties: {timeouts: {$ref: "#/components/schemas/YarnTimeouts"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}/timeouts/{type}:
    parameters: [{$ref: "#/components/parameters/app"}, {name: type, in: path, required: true, schema: {type: string}, description: LIFETIME.}]
    get:
      operationId: yarnTimeout
      tags: [yarn]
      summary: Read an application's lifetime
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The timeout.
          content: {application/json: {schema: {type: object, properties: {timeout: {$ref: "#/components/schemas/YarnTimeout"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}/timeout:
    parameters: [{$ref: "#/components/parameters/app"}]
    put:
      operationId: yarnSetTimeout
      tags: [yarn]
      summary: Set when an application is killed
      description: >-
        The time must be in the future. It does nothing to an application that has ended. Safe to repeat.
      security: [{clusterSecret: []}]
      requestBody:
        content: {application/json: {schema: {type: object, properties: {timeout: {$ref: "#/components/schemas/YarnTimeout"}}}}}
      responses:
        "200":
          description: The timeout now.
          content: {application/json: {schema: {type: object, properties: {timeout: {$ref: "#/components/schemas/YarnTimeout"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /ws/v1/cluster/apps/{app}/state:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: yarnState
      tags: [yarn]
      summary: Read an application's state
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The state.
          content: {application/json: {schema: {$ref: "#/components/schemas/YarnAppState"}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: yarnKill
      tags: [yarn]
      summary: Kill an application
      description: >-
        The target state must be KILLED, or the present one. Safe to repeat.
      security: [{clusterSecret: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/YarnAppState"}}}
      responses:
        "200":
          description: The state now.
          content: {application/json: {schema: {$ref: "#/components/schemas/YarnAppState"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /cluster:
    get:
      operationId: yarnPage
      tags: [yarn]
      summary: Show the status page, where YARN's clients look to find the active resource manager
      security: []
      responses:
        "200":
          description: The same page as /.
          content: {text/html: {schema: {type: string}}}
        "503":
          description: Why the state cannot be read.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refusal"}

  /bobbin/v1/cluster/proof:
    get:
      operationId: prove
      tags: [cluster]
      summary: Have the listener show that it knows a credential, before sending that credential
      security: []
      parameters:
        - {name: nonce, in: query, schema: {type: string}, description: "Random text, new for each connection."}
        - {name: identifier, in: query, allowEmptyValue: true, schema: {type: string}, description: "A token's identifier, in hexadecimal. If it is empty, the proof is of the cluster's secret."}
        - {name: node, in: query, allowEmptyValue: true, schema: {type: string}, description: "The node's id, if the token is a node's."}
      responses:
        "200":
          description: The proof.
          content:
            application/json:
              schema:
                type: object
                required: [proof]
                properties:
                  proof: {type: string, contentEncoding: base64, description: "HMAC-SHA256 of the nonce, keyed with the secret or the token's password."}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/info:
    get:
      operationId: clusterInfo
      tags: [cluster]
      summary: Describe the resource manager
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The cluster.
          content: {application/json: {schema: {$ref: "#/components/schemas/ClusterInfo"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/apps/new-application:
    post:
      operationId: newApplication
      tags: [cluster]
      summary: Reserve an application id
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The id and the largest container.
          content: {application/json: {schema: {$ref: "#/components/schemas/NewApplication"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/apps:
    get:
      operationId: listApplications
      tags: [cluster]
      summary: List applications
      security: [{clusterSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/states"}
        - {$ref: "#/components/parameters/finalStatus"}
        - {$ref: "#/components/parameters/user"}
        - {$ref: "#/components/parameters/queue"}
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/applicationTypes"}
        - {$ref: "#/components/parameters/applicationTags"}
        - {$ref: "#/components/parameters/startedTimeBegin"}
        - {$ref: "#/components/parameters/startedTimeEnd"}
        - {$ref: "#/components/parameters/finishedTimeBegin"}
        - {$ref: "#/components/parameters/finishedTimeEnd"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: The applications.
          content: {application/json: {schema: {type: object, properties: {applications: {type: array, items: {$ref: "#/components/schemas/Application"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: submit
      tags: [cluster]
      summary: Submit an application
      description: >-
        The command and environment arrive unchanged. Safe to repeat.
      security: [{clusterSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/userName"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}
      responses:
        "202":
          description: Accepted.
          headers: {Location: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/apps/{app}:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: getApplication
      tags: [cluster]
      summary: "Describe an application, or wait for it to change"
      security: [{clusterSecret: []}]
      parameters:
        - {name: after, in: query, schema: {type: string}, description: "An earlier reply's Bobbin-Revision. Waits up to 30 s for the state, attempt, address or diagnostics to differ."}
      responses:
        "200":
          description: The report.
          headers: {Bobbin-Revision: {schema: {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Application"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/apps/{app}/attempts:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: listAttempts
      tags: [cluster]
      summary: List an application's attempts
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {type: object, properties: {attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/apps/{app}/containers:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: listContainers
      tags: [cluster]
      summary: List an application's containers
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: Those that the cluster remembers.
          content: {application/json: {schema: {type: object, properties: {containers: {type: array, items: {$ref: "#/components/schemas/ContainerReport"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/apps/{app}/why:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: explainApplication
      tags: [cluster]
      summary: Say why an application waits
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The reasons.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/apps/{app}/priority:
    parameters: [{$ref: "#/components/parameters/app"}]
    put:
      operationId: setPriority
      tags: [cluster]
      summary: Change the application's priority
      description: >-
        It does nothing to an application that has ended. Safe to repeat.
      security: [{clusterSecret: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/AppPriority"}}}
      responses:
        "200":
          description: The priority now.
          content: {application/json: {schema: {$ref: "#/components/schemas/AppPriority"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/apps/{app}/master-token:
    parameters: [{$ref: "#/components/parameters/app"}]
    get:
      operationId: getMasterToken
      tags: [cluster]
      summary: Fetch an unmanaged master's token
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The attempt and its token.
          content: {application/json: {schema: {$ref: "#/components/schemas/MasterToken"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/nodes:
    get:
      operationId: listNodes
      tags: [cluster]
      summary: List nodes in every state
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The nodes.
          content: {application/json: {schema: {type: object, properties: {nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: addNode
      tags: [cluster]
      summary: Add a logical node
      description: >-
        Not safe to repeat.
      security: [{clusterSecret: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NodeSpec"}}}
      responses:
        "200":
          description: The new node.
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/nodes/{node}:
    parameters: [{$ref: "#/components/parameters/node"}]
    delete:
      operationId: removeNode
      tags: [cluster]
      summary: Remove a node
      description: >-
        Its containers complete as lost.
      security: [{clusterSecret: []}]
      responses:
        "204":
          description: Removed.
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/nodes/{node}/drain:
    parameters: [{$ref: "#/components/parameters/node"}]
    post:
      operationId: drainNode
      tags: [cluster]
      summary: "Grant nothing more on a node, and remove it once it is empty"
      security: [{clusterSecret: []}]
      responses:
        "204":
          description: Draining.
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/nodes/{node}/exclude:
    parameters: [{$ref: "#/components/parameters/node"}]
    post:
      operationId: excludeNode
      tags: [cluster]
      summary: Grant nothing more on a node until it is included
      description: >-
        It keeps its containers.
      security: [{clusterSecret: []}]
      responses:
        "204":
          description: Excluded.
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/nodes/{node}/include:
    parameters: [{$ref: "#/components/parameters/node"}]
    post:
      operationId: includeNode
      tags: [cluster]
      summary: "Put a draining or excluded node back in service, and clear its strikes"
      security: [{clusterSecret: []}]
      responses:
        "204":
          description: In service.
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/pools:
    get:
      operationId: listPools
      tags: [cluster]
      summary: List pools
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The pools.
          content: {application/json: {schema: {type: object, properties: {pools: {type: array, items: {$ref: "#/components/schemas/Pool"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/queues:
    get:
      operationId: getQueueTree
      tags: [cluster]
      summary: Describe the tree of pools, in the fractions that YARN gives for queues
      security: [{clusterSecret: []}]
      responses:
        "200":
          description: The root, with all the pools under it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /bobbin/v1/cluster/attempts/{attempt}/register:
    parameters: [{$ref: "#/components/parameters/attempt"}]
    post:
      operationId: register
      tags: [protocol]
      summary: Register a master
      description: >-
        A repeat is refused with AlreadyRegisteredException.
      security: [{masterToken: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/RegisterRequest"}}}
      responses:
        "200":
          description: Registered.
          content: {application/json: {schema: {$ref: "#/components/schemas/Registration"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/attempts/{attempt}/allocate:
    parameters: [{$ref: "#/components/parameters/attempt"}]
    post:
      operationId: allocate
      tags: [protocol]
      summary: Send a heartbeat
      description: >-
        Repeat it unchanged after a lost reply: the response id makes the server replay its last answer.
        After ApplicationMasterNotRegisteredException, register again and resend all demand.
      security: [{masterToken: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/AllocateRequest"}}}
      responses:
        "200":
          description: What happened since the last one.
          content: {application/json: {schema: {$ref: "#/components/schemas/AllocateResponse"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/attempts/{attempt}/news:
    parameters: [{$ref: "#/components/parameters/attempt"}]
    get:
      operationId: awaitNews
      tags: [protocol]
      summary: Wait until a heartbeat would bring something
      description: >-
        Runs beside heartbeats, and answers false after 30 s.
      security: [{masterToken: []}]
      responses:
        "200":
          description: Whether there is news.
          content: {application/json: {schema: {type: object, properties: {news: {type: boolean}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/attempts/{attempt}/finish:
    parameters: [{$ref: "#/components/parameters/attempt"}]
    post:
      operationId: finish
      tags: [protocol]
      summary: End the application with a result
      description: >-
        Safe to repeat.
      security: [{masterToken: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/FinishRequest"}}}
      responses:
        "200":
          description: Whether the result is recorded.
          content: {application/json: {schema: {type: object, properties: {unregistered: {type: boolean}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/attempts/{attempt}/priority:
    parameters: [{$ref: "#/components/parameters/attempt"}]
    put:
      operationId: setPriorityAsMaster
      tags: [protocol]
      summary: Change the application's priority
      description: >-
        It does nothing to an application that has ended. Safe to repeat.
      security: [{masterToken: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/AppPriority"}}}
      responses:
        "200":
          description: The priority now.
          content: {application/json: {schema: {$ref: "#/components/schemas/AppPriority"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/attempts/{attempt}/nodes:
    parameters: [{$ref: "#/components/parameters/attempt"}]
    get:
      operationId: masterNodes
      tags: [protocol]
      summary: "List nodes, for their racks"
      security: [{masterToken: []}]
      responses:
        "200":
          description: The nodes.
          content: {application/json: {schema: {type: object, properties: {nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/cluster/attempts/{attempt}/why:
    parameters: [{$ref: "#/components/parameters/attempt"}]
    get:
      operationId: masterWhy
      tags: [protocol]
      summary: Say why the master's requests wait
      security: [{masterToken: []}]
      responses:
        "200":
          description: The reasons.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /nodes/{node}/bobbin/v1/containers/start:
    parameters: [{$ref: "#/components/parameters/node"}]
    post:
      operationId: startContainers
      tags: [node]
      summary: Start containers
      description: >-
        Success means accepted: a file that cannot be fetched shows later, as an exit. A second start of a
        container is refused with AlreadyStartedException.
      security: [{nodeToken: []}]
      requestBody:
        content: {application/json: {schema: {type: object, properties: {starts: {type: array, items: {$ref: "#/components/schemas/Start"}}}}}}
      responses:
        "200":
          description: "One result for each container, in order."
          content: {application/json: {schema: {type: object, properties: {results: {type: array, items: {$ref: "#/components/schemas/NodeResult"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /nodes/{node}/bobbin/v1/containers/update:
    parameters: [{$ref: "#/components/parameters/node"}]
    post:
      operationId: updateContainers
      tags: [node]
      summary: Pass on the new tokens of updated containers
      description: >-
        An increase that its node does not hear of expires. Safe to repeat.
      security: [{nodeToken: []}]
      requestBody:
        content: {application/json: {schema: {type: object, properties: {containers: {type: array, items: {$ref: "#/components/schemas/Container"}}}}}}
      responses:
        "200":
          description: "One result for each container, in order."
          content: {application/json: {schema: {type: object, properties: {results: {type: array, items: {$ref: "#/components/schemas/NodeResult"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /nodes/{node}/bobbin/v1/containers/stop:
    parameters: [{$ref: "#/components/parameters/node"}]
    post:
      operationId: stopContainers
      tags: [node]
      summary: Stop containers
      description: >-
        TERM, then KILL; the exit status is -105. Safe to repeat.
      security: [{nodeToken: []}]
      requestBody:
        content: {application/json: {schema: {type: object, properties: {ids: {type: array, items: {$ref: "#/components/schemas/ContainerId"}}}}}}
      responses:
        "200":
          description: "One result for each container, in order."
          content: {application/json: {schema: {type: object, properties: {results: {type: array, items: {$ref: "#/components/schemas/NodeResult"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /nodes/{node}/bobbin/v1/containers/changes/{change}:
    parameters:
      - {$ref: "#/components/parameters/node"}
      - {name: change, in: path, required: true, schema: {type: string, enum: [signal, restart, upgrade, commit, rollback, check]}}
    post:
      operationId: changeContainer
      tags: [node]
      summary: Signal, restart or upgrade a running container
      description: >-
        Waits up to 5 s for the command to run and the change to be made. While the answer is pending, or if it
        is lost, repeat the call with the same key: the node acts once for each. `check` changes nothing, and
        says whether the last upgrade was rolled back.
      security: [{nodeToken: []}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [key, id]
              properties:
                key: {type: string, minLength: 1, maxLength: 128, description: A random text.}
                id: {$ref: "#/components/schemas/ContainerId"}
                signal: {type: string, enum: [QUIT, TERM, KILL], description: For `signal`.}
                launch: {$ref: "#/components/schemas/Launch"}
      responses:
        "200":
          description: An empty object is a success.
          content:
            application/json:
              schema:
                type: object
                properties:
                  pending: {type: boolean}
                  notUpgraded: {type: boolean, description: The error is that the container runs the launch from before its last upgrade.}
                  error: {$ref: "#/components/schemas/Error"}
        default: {$ref: "#/components/responses/Refusal"}
  /nodes/{node}/bobbin/v1/containers/status:
    parameters: [{$ref: "#/components/parameters/node"}]
    post:
      operationId: containerStatuses
      tags: [node]
      summary: Read containers' states
      security: [{nodeToken: []}]
      requestBody:
        content: {application/json: {schema: {type: object, properties: {ids: {type: array, items: {$ref: "#/components/schemas/ContainerId"}}}}}}
      responses:
        "200":
          description: "One result for each container, in order."
          content: {application/json: {schema: {type: object, properties: {results: {type: array, items: {$ref: "#/components/schemas/NodeResult"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /nodes/{node}/bobbin/v1/containers/{container}/logs:
    parameters: [{$ref: "#/components/parameters/node"}, {$ref: "#/components/parameters/container"}]
    get:
      operationId: listLogs
      tags: [node]
      summary: List a container's log files
      description: A master's token, even one that has been replaced, opens the logs of its own application.
      security: [{clusterSecret: []}, {masterToken: []}]
      responses:
        "200":
          description: The files.
          content: {application/json: {schema: {type: object, properties: {files: {type: array, items: {$ref: "#/components/schemas/LogFile"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /nodes/{node}/bobbin/v1/containers/{container}/logs/{file}:
    parameters: [{$ref: "#/components/parameters/node"}, {$ref: "#/components/parameters/container"}, {$ref: "#/components/parameters/file"}]
    get:
      operationId: readLog
      tags: [node]
      summary: Read a log file
      security: [{clusterSecret: []}, {masterToken: []}]
      parameters:
        - {name: offset, in: query, schema: {type: integer, format: int64}, description: "The first byte to send. Past the end, the reply is empty."}
      responses:
        "200":
          description: The bytes up to the present end.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Refusal"}

  /bobbin/v1/app/status:
    get:
      operationId: getStatus
      tags: [control]
      summary: Sum up the application
      security: [{applicationSecret: []}]
      parameters:
        - {name: after, in: query, schema: {type: integer, format: int64}, description: "With wait, the revision last seen."}
        - {$ref: "#/components/parameters/wait"}
      responses:
        "200":
          description: The status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/spec:
    get:
      operationId: getSpec
      tags: [control]
      summary: Read the resolved spec
      security: [{applicationSecret: []}]
      responses:
        "200":
          description: "The spec that is wanted, with the keys of spec.md. Each file also says how it is staged."
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/why:
    get:
      operationId: why
      tags: [control]
      summary: Explain what is not running yet
      security: [{applicationSecret: []}]
      responses:
        "200":
          description: One entry for each group of instances.
          content: {application/json: {schema: {type: object, properties: {waits: {type: array, items: {$ref: "#/components/schemas/InstanceWait"}}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/events:
    get:
      operationId: getEvents
      tags: [control]
      summary: Wait for the next events
      description: >-
        A cursor stays good when the master is replaced. If the event after it is no longer among the last
        10,000, the answer is 410 with EventsDroppedException; list the containers and requests afresh.
      security: [{applicationSecret: []}]
      parameters:
        - {name: after, in: query, schema: {type: integer, format: int64}, description: "A cursor, or 0 for the application's start. If absent, begin with the oldest event that is kept."}
        - {$ref: "#/components/parameters/wait"}
      responses:
        "200":
          description: "Up to 1,000 events, oldest first. There are none if the wait ran out."
          content: {application/json: {schema: {type: object, required: [events, cursor], properties: {events: {type: array, items: {$ref: "#/components/schemas/Event"}}, cursor: {$ref: "#/components/schemas/Cursor"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers:
    get:
      operationId: getContainers
      tags: [control]
      summary: List containers
      security: [{applicationSecret: []}]
      parameters:
        - {name: service, in: query, schema: {type: string}, description: Only this service's.}
        - {name: ended, in: query, schema: {type: boolean}, description: Also the latest that have ended.}
      responses:
        "200":
          description: The containers.
          content: {application/json: {schema: {type: object, properties: {containers: {type: array, items: {$ref: "#/components/schemas/Instance"}}, cursor: {$ref: "#/components/schemas/Cursor"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers/release:
    post:
      operationId: releaseContainers
      tags: [control]
      summary: Give containers back
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Removal"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers/stop:
    post:
      operationId: stopInstances
      tags: [control]
      summary: Stop containers
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Removal"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers/{container}:
    parameters: [{$ref: "#/components/parameters/containerOrName"}]
    get:
      operationId: getInstance
      tags: [control]
      summary: Describe one container
      security: [{applicationSecret: []}]
      responses:
        "200":
          description: "The container, which may have ended."
          content: {application/json: {schema: {$ref: "#/components/schemas/Instance"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers/{container}/launch:
    parameters: [{$ref: "#/components/parameters/containerOrName"}]
    post:
      operationId: launch
      tags: [control]
      summary: Run a command in a held container
      description: >-
        The answer is 409 with AlreadyStartedException for a container that has a command already, and 409 with
        InvalidContainerException for one that has ended or is being given back.
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/HeldLaunch"}}}
      responses:
        "200":
          description: "The container, which is starting. Events tell of its start and its exit."
          content: {application/json: {schema: {$ref: "#/components/schemas/Instance"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers/{container}/logs:
    parameters: [{$ref: "#/components/parameters/containerOrName"}]
    get:
      operationId: listInstanceLogs
      tags: [control]
      summary: List a container's log files
      description: >-
        The master asks the container's node. The answer is 502 with NodeUnavailableException if that does not
        answer, and 403 with NodeDeniedException if it will not let the master read. A container without control may
        list the files of task workers, and read their stdout, stderr and tasks.jsonl.
      security: [{applicationSecret: []}]
      responses:
        "200":
          description: The files.
          content:
            application/json:
              schema:
                type: object
                required: [files, complete]
                properties:
                  files: {type: array, items: {$ref: "#/components/schemas/LogFile"}}
                  complete: {type: boolean, description: The container will write no more.}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers/{container}/logs/{file}:
    parameters: [{$ref: "#/components/parameters/containerOrName"}, {$ref: "#/components/parameters/file"}]
    get:
      operationId: readInstanceLog
      tags: [control]
      summary: Read or follow a log file
      description: >-
        It is refused as the listing is. Until the container has ended, a file that does not exist counts as empty.
      security: [{applicationSecret: []}]
      parameters:
        - {name: offset, in: query, schema: {type: integer, format: int64}, description: The first byte to send. One past the file's size is refused.}
        - {name: skip, in: query, schema: {type: boolean}, description: "If the offset has been rotated away, start where the log goes on. Without it the answer is 410."}
        - {$ref: "#/components/parameters/wait"}
      responses:
        "200":
          description: The bytes up to the present end. A body that is shorter than its Content-Length broke off.
          headers:
            Bobbin-Log-Complete: {required: true, schema: {type: boolean}, description: Whether the file ends with these bytes for good.}
            Bobbin-Log-Offset: {schema: {type: integer, format: int64}, description: The offset of the body's first byte.}
            Bobbin-Log-Size: {schema: {type: integer, format: int64}, description: The size of the whole file.}
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers/{container}/ready:
    parameters: [{$ref: "#/components/parameters/container"}]
    post:
      operationId: markReady
      tags: [control]
      summary: Report that a container passed its ready check
      description: >-
        Safe to repeat.
      security: [{applicationSecret: []}]
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers/{container}/agent:
    parameters: [{$ref: "#/components/parameters/container"}]
    put:
      operationId: report
      tags: [control]
      summary: Report on a container's command, as its agent does
      description: >-
        Each report replaces the one before.
      security: [{applicationSecret: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/AgentReport"}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: getOrders
      tags: [control]
      summary: Wait for an agent's orders
      security: [{applicationSecret: []}]
      parameters:
        - {name: after, in: query, schema: {type: integer, format: int64}, description: "With wait, the version last seen."}
        - {$ref: "#/components/parameters/wait"}
      responses:
        "200":
          description: The orders.
          content: {application/json: {schema: {$ref: "#/components/schemas/Orders"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/containers/{container}/tokens:
    parameters: [{$ref: "#/components/parameters/container"}]
    get:
      operationId: getTokens
      tags: [control]
      summary: Fetch the token file that a container launched now would get
      security: [{applicationSecret: []}]
      responses:
        "200":
          description: Hadoop's token file. It is empty on a cluster without Kerberos.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/requests:
    get:
      operationId: getRequests
      tags: [control]
      summary: List the requests that have containers or want them
      security: [{applicationSecret: []}]
      parameters:
        - {name: ended, in: query, schema: {type: boolean}, description: Also the latest that have finished.}
      responses:
        "200":
          description: "The requests, oldest first."
          content: {application/json: {schema: {type: object, required: [requests, cursor], properties: {requests: {type: array, items: {$ref: "#/components/schemas/RequestStatus"}}, cursor: {$ref: "#/components/schemas/Cursor"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: request
      tags: [control]
      summary: Ask for containers outside any service
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
      responses:
        "200":
          description: The request.
          content: {application/json: {schema: {$ref: "#/components/schemas/RequestStatus"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/requests/cancel:
    post:
      operationId: cancel
      tags: [control]
      summary: Withdraw pending requests
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Cancel"}}}
      responses:
        "200":
          description: How many were withdrawn.
          content: {application/json: {schema: {type: object, properties: {withdrawn: {type: integer}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/requests/{request}:
    parameters: [{$ref: "#/components/parameters/request"}]
    get:
      operationId: getRequest
      tags: [control]
      summary: Follow a request
      security: [{applicationSecret: []}]
      parameters:
        - {name: seen, in: query, schema: {type: integer}, description: How many of its containers to leave out.}
        - {$ref: "#/components/parameters/wait"}
      responses:
        "200":
          description: The request.
          content: {application/json: {schema: {$ref: "#/components/schemas/RequestStatus"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/requests/{request}/cancel:
    parameters: [{$ref: "#/components/parameters/request"}]
    post:
      operationId: cancelRequest
      tags: [control]
      summary: Withdraw what is pending of one request
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content: {application/json: {schema: {type: object, properties: {count: {type: integer, description: All if absent.}}}}}
      responses:
        "200":
          description: How many were withdrawn. Containers that were granted stay.
          content: {application/json: {schema: {type: object, properties: {withdrawn: {type: integer}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/services/{service}/scale:
    parameters: [{$ref: "#/components/parameters/service"}]
    post:
      operationId: scale
      tags: [control]
      summary: Resize a service
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                instances: {type: integer, description: "If absent, as many as remove leaves."}
                remove: {type: array, items: {type: string}, description: "Instances, such as web_3, that are to be among those that go."}
      responses:
        "200":
          description: The service.
          content: {application/json: {schema: {$ref: "#/components/schemas/ServiceStatus"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/services/{service}/workers/{container}:
    parameters: [{$ref: "#/components/parameters/service"}, {$ref: "#/components/parameters/container"}]
    put:
      operationId: takeTurn
      tags: [control]
      summary: "Report a worker's last task, and take the next"
      description: >-
        A repeat of the same turn counts its result once, and gets the same task. A container that the
        master has told to stop gets no task, and its result is not counted.
      security: [{applicationSecret: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Turn"}}}
      responses:
        "200":
          description: The next task.
          content: {application/json: {schema: {$ref: "#/components/schemas/Assignment"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/services/{service}/tasks:
    parameters: [{$ref: "#/components/parameters/service"}]
    post:
      operationId: enqueue
      tags: [control]
      summary: Add tasks to an open queue, or close it
      description: >-
        Any of the application's containers may call it. One bad input refuses the whole call. After the close, only
        the service's own workers may add tasks, and only while some are unfinished.
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Enqueue"}}}
      responses:
        "200":
          description: The new tasks, which are durable.
          content: {application/json: {schema: {$ref: "#/components/schemas/Enqueued"}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: getTaskStates
      tags: [control]
      summary: Say where some tasks stand, or wait until they have finished
      security: [{applicationSecret: []}]
      parameters:
        - {name: first, in: query, schema: {type: integer, default: 0}}
        - {name: count, in: query, schema: {type: integer, default: 1}, description: A range that goes past the last task gets 404.}
        - {$ref: "#/components/parameters/wait"}
      responses:
        "200":
          description: Their states.
          content: {application/json: {schema: {$ref: "#/components/schemas/TaskStates"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/enqueues/{key}:
    parameters: [{$ref: "#/components/parameters/key"}]
    get:
      operationId: getEnqueued
      tags: [control]
      summary: Repeat the reply to the call that added tasks with an idempotency key
      security: [{applicationSecret: []}]
      responses:
        "200":
          description: The tasks that it added.
          content: {application/json: {schema: {$ref: "#/components/schemas/Enqueued"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/tasks:
    get:
      operationId: readTaskRecord
      tags: [control]
      summary: Read this master's services.jsonl, as `bobbin tasks current` does
      security: [{applicationSecret: []}]
      responses:
        "200":
          description: The file, up to its present end. Its first line has its version.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/services/{service}/restart:
    parameters: [{$ref: "#/components/parameters/service"}]
    post:
      operationId: restart
      tags: [control]
      summary: Replace a service's containers, as an update would
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      responses:
        "200":
          description: What has begun.
          content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/endpoints:
    get:
      operationId: getEndpoints
      tags: [control]
      summary: List the ports of the ready instances
      security: [{applicationSecret: []}]
      parameters:
        - {name: service, in: query, schema: {type: string}, description: Only this service's.}
        - {name: after, in: query, schema: {type: integer, format: int64}, description: "With wait, the version last seen."}
        - {$ref: "#/components/parameters/wait"}
      responses:
        "200":
          description: The endpoints.
          content: {application/json: {schema: {$ref: "#/components/schemas/EndpointList"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/update:
    post:
      operationId: update
      tags: [control]
      summary: Begin to roll out a new spec
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Update"}}}
      responses:
        "200":
          description: What has begun, or would.
          content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/rollback:
    post:
      operationId: rollback
      tags: [control]
      summary: Begin to roll out the previous spec, or turn back a rollout that is under way
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      responses:
        "200":
          description: What has begun.
          content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/rollouts/{rollout}:
    parameters: [{name: rollout, in: path, required: true, schema: {type: integer}}]
    get:
      operationId: getRollout
      tags: [control]
      summary: Report on one of the last 10 rollouts
      description: >-
        With wait, it answers as soon as the rollout has ended.
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/wait"}
      responses:
        "200":
          description: The rollout.
          content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/shutdown:
    post:
      operationId: shutdown
      tags: [control]
      summary: End the application
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
      responses:
        "200":
          description: The outcome that is recorded.
          content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/kv:
    get:
      operationId: listKeys
      tags: [control]
      summary: List keys
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/onlyKey"}
        - {$ref: "#/components/parameters/keyPrefix"}
        - {$ref: "#/components/parameters/keyStart"}
        - {$ref: "#/components/parameters/keyEnd"}
        - {name: limit, in: query, schema: {type: integer, minimum: 1}, description: At most this many keys.}
        - {name: values, in: query, schema: {type: boolean}, description: "Add the entries, up to 8 MiB."}
      responses:
        "200":
          description: "The keys, in order."
          content:
            application/json:
              schema:
                type: object
                properties:
                  keys: {type: array, items: {type: string}}
                  entries: {type: array, items: {$ref: "#/components/schemas/StoreEntry"}}
                  more: {type: boolean, description: The limit has left keys out.}
                  revision: {type: integer, format: int64}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/kv/{key}:
    parameters: [{$ref: "#/components/parameters/key"}]
    get:
      operationId: getValue
      tags: [control]
      summary: Read a value
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
      responses:
        "200":
          description: The value.
          headers: {ETag: {schema: {type: string}, description: "The revision of the key's last put, in double quotes."}}
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        "304":
          description: If-None-Match does not hold.
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putValue
      tags: [control]
      summary: Store a value
      description: If a conditional header does not hold, the answer is 412 with PreconditionFailedException.
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
        - {$ref: "#/components/parameters/idempotencyKey"}
        - {$ref: "#/components/parameters/idempotencyAfter"}
        - {name: owned, in: query, schema: {type: boolean}, description: Remove the key when the calling container ends.}
      requestBody:
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "200":
          description: The value is durable.
          headers: {ETag: {schema: {type: string}, description: "The revision of the key's last put, in double quotes."}}
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteValue
      tags: [control]
      summary: Remove a key
      description: If a conditional header does not hold, the answer is 412 with PreconditionFailedException.
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/ifMatch"}
        - {$ref: "#/components/parameters/ifNoneMatch"}
        - {$ref: "#/components/parameters/idempotencyKey"}
        - {$ref: "#/components/parameters/idempotencyAfter"}
      responses:
        "200":
          description: The key is absent.
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/store:
    get:
      operationId: getStore
      tags: [control]
      summary: Sum up the store
      security: [{applicationSecret: []}]
      responses:
        "200":
          description: Its revision and size.
          content: {application/json: {schema: {$ref: "#/components/schemas/StoreSummary"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/store/transactions:
    post:
      operationId: transact
      tags: [control]
      summary: Test, read and change several keys at once
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/idempotencyKey"}
        - {$ref: "#/components/parameters/idempotencyAfter"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Transaction"}}}
      responses:
        "200":
          description: One branch has been performed whole, and is durable.
          content: {application/json: {schema: {$ref: "#/components/schemas/TransactionResult"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /bobbin/v1/app/store/changes:
    get:
      operationId: watchStore
      tags: [control]
      summary: Wait for changes to keys
      description: >-
        A reply has whole revisions, in order, and may have none. If the changes after the given revision are no longer
        kept, the answer is 410 with ChangesDroppedException; list the keys afresh.
      security: [{applicationSecret: []}]
      parameters:
        - {$ref: "#/components/parameters/onlyKey"}
        - {$ref: "#/components/parameters/keyPrefix"}
        - {$ref: "#/components/parameters/keyStart"}
        - {$ref: "#/components/parameters/keyEnd"}
        - {$ref: "#/components/parameters/wait"}
        - {name: after, in: query, schema: {type: integer, format: int64}, description: "The revision of the last reply, or of a listing; by default the present one."}
      responses:
        "200":
          description: The next changes.
          content: {application/json: {schema: {$ref: "#/components/schemas/ChangeList"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /:
    get:
      operationId: page
      tags: [open]
      summary: Show the read-only status page
      security: []
      parameters:
        - {name: application, in: query, schema: {type: string}, description: "On the embedded cluster, the id of an application whose page is wanted."}
      responses:
        "200":
          description: The page.
          content: {text/html: {schema: {type: string}}}
        "404":
          description: The embedded cluster has no such application.
          content: {text/html: {schema: {type: string}}}
        "302":
          description: The caller must come through YARN's web proxy, or the embedded cluster sends it to the application's master.
          content: {text/plain: {schema: {type: string}}}
        "403":
          description: As text, the ACLs do not let this caller in. As JSON, the call came from another site's page.
          content: {text/plain: {schema: {type: string}}, application/json: {schema: {type: object, required: [RemoteException]}}}
        "503":
          description: Why the state cannot be read. A browser gets a page that tries again.
          content: {text/plain: {schema: {type: string}}, text/html: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refusal"}
  /metrics:
    get:
      operationId: metrics
      tags: [open]
      summary: Export Prometheus metrics
      security: []
      responses:
        "200":
          description: The metrics that monitoring.md lists.
          content: {text/plain: {schema: {type: string}}}
        "302":
          description: The caller must come through YARN's web proxy.
          content: {text/plain: {schema: {type: string}}}
        "403":
          description: As text, the ACLs do not let this caller in. As JSON, the call came from another site's page.
          content: {text/plain: {schema: {type: string}}, application/json: {schema: {type: object, required: [RemoteException]}}}
        "500":
          description: Why the state cannot be read.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refusal"}
  /healthz:
    get:
      operationId: health
      tags: [open]
      summary: Check that the server's core answers
      security: []
      responses:
        "200":
          description: Healthy.
          content: {application/json: {schema: {type: object, properties: {status: {type: string, enum: [ok]}}}}}
        default: {$ref: "#/components/responses/Refusal"}

components:
  securitySchemes:
    clusterSecret: {type: http, scheme: bearer, description: "The secret that `bobbin cluster` wrote. With --no-auth it may be left out."}
    masterToken: {type: http, scheme: bearer, description: "The attempt's Token: its identifier and password, in base64, joined by a dot."}
    nodeToken: {type: http, scheme: bearer, description: "The node's Token, written as a master token is."}
    applicationSecret: {type: http, scheme: bearer, description: "The secret in the application's staging folder, or a container's credential. A route that the container may not use answers 403."}

  responses:
    Refusal:
      description: A refusal, in YARN's shape. api.md lists the exceptions. A busy server answers 503 with Retry-After.
      content: {application/json: {schema: {type: object, required: [RemoteException], properties: {RemoteException: {$ref: "#/components/schemas/Error"}}}}}

  parameters:
    app: {name: app, in: path, required: true, schema: {$ref: "#/components/schemas/ApplicationId"}}
    attempt: {name: attempt, in: path, required: true, schema: {$ref: "#/components/schemas/AttemptId"}}
    container: {name: container, in: path, required: true, schema: {$ref: "#/components/schemas/ContainerId"}}
    containerOrName: {name: container, in: path, required: true, schema: {type: string}, description: "An id, a name such as web_0 or request_1.0, or the name that a launch gave."}
    node: {name: node, in: path, required: true, schema: {type: string}, description: A host name or a node id.}
    file: {name: file, in: path, required: true, schema: {type: string}, description: "A name from the listing. One in a subfolder has slashes, percent-encoded."}
    request: {name: request, in: path, required: true, schema: {type: integer}}
    service: {name: service, in: path, required: true, schema: {type: string}}
    key: {name: key, in: path, required: true, schema: {type: string}, description: Percent-encoded.}
    states: {name: states, in: query, schema: {type: string}, description: "Application states, between commas."}
    finalStatus: {name: finalStatus, in: query, schema: {$ref: "#/components/schemas/FinalStatus"}}
    user: {name: user, in: query, schema: {type: string}}
    queue: {name: queue, in: query, schema: {type: string}, description: "A pool's name, with or without root. in front. YARN's route refuses an unknown one."}
    name: {name: name, in: query, schema: {type: string}}
    applicationTypes: {name: applicationTypes, in: query, schema: {type: string}, description: "Any of these, between commas."}
    applicationTags: {name: applicationTags, in: query, schema: {type: string}, description: "Any of these, between commas."}
    startedTimeBegin: {name: startedTimeBegin, in: query, schema: {type: integer, format: int64}, description: "Unix milliseconds, included."}
    startedTimeEnd: {name: startedTimeEnd, in: query, schema: {type: integer, format: int64}, description: "Unix milliseconds, included."}
    finishedTimeBegin: {name: finishedTimeBegin, in: query, schema: {type: integer, format: int64}, description: "Unix milliseconds, included."}
    finishedTimeEnd: {name: finishedTimeEnd, in: query, schema: {type: integer, format: int64}, description: "Unix milliseconds, included."}
    limit: {name: limit, in: query, schema: {type: integer}, description: "Keep only this many, the newest."}
    wait: {name: wait, in: query, schema: {type: string}, description: "How long to wait for news, such as 30s; a minute at most."}
    userName: {name: user.name, in: query, schema: {type: string}, description: The owner to record. The default is the cluster's user.}
    onlyKey: {name: key, in: query, schema: {type: string}, description: "Only this key. It goes with none of prefix, start and end."}
    keyPrefix: {name: prefix, in: query, allowEmptyValue: true, schema: {type: string}, description: Only keys that start with this.}
    keyStart: {name: start, in: query, schema: {type: string}, description: Only keys from this one on.}
    keyEnd: {name: end, in: query, schema: {type: string}, description: Only keys before this one.}
    ifMatch: {name: If-Match, in: header, schema: {type: string}, description: "Only if the key has one of these ETags or, with *, any."}
    ifNoneMatch: {name: If-None-Match, in: header, schema: {type: string}, description: "Only if the key has none of these ETags or, with *, is absent."}
    idempotencyAfter: {name: Idempotency-After, in: header, schema: {type: integer, format: int64}, description: "The store's count of replies before the first try. A repeat whose reply may have been forgotten then gets 409 with ReplyForgottenException."}
    idempotencyKey: {name: Idempotency-Key, in: header, schema: {type: string}, description: "The master applies a call once for each key, and answers repeats with the first reply."}

  schemas:
    Error:
      type: object
      required: [exception, message]
      properties:
        exception: {type: string, description: The code that programs test.}
        message: {type: string}
        javaClassName: {type: string}
    ApplicationId: {type: string, pattern: '^application_\d+_\d+$'}
    AttemptId: {type: string, pattern: '^appattempt_\d+_\d+_\d+$'}
    ContainerId: {type: string, pattern: '^container_(e\d+_)?\d+_\d+_\d+_\d+$'}
    ApplicationState: {type: string, enum: [NEW, NEW_SAVING, SUBMITTED, ACCEPTED, RUNNING, FINISHED, FAILED, KILLED]}
    FinalStatus: {type: string, enum: [UNDEFINED, SUCCEEDED, FAILED, KILLED]}
    NodeState: {type: string, enum: [NEW, RUNNING, UNHEALTHY, DECOMMISSIONING, DECOMMISSIONED, LOST, REBOOTED, SHUTDOWN]}
    ContainerState: {type: string, enum: [NEW, RUNNING, COMPLETE]}

    # YARN's JSON. Times are Unix milliseconds, and 0 when unset.
    YarnClusterInfo:
      type: object
      required: [id, startedOn, state, haState, resourceManagerVersion]
      properties:
        id: {type: integer, format: int64}
        startedOn: {type: integer, format: int64}
        state: {type: string}
        haState: {type: string}
        resourceManagerVersion: {type: string}
    YarnMetrics:
      type: object
      required: [appsSubmitted, appsCompleted, appsPending, appsRunning, appsFailed, appsKilled, totalMB, allocatedMB, availableMB, pendingMB, totalVirtualCores, allocatedVirtualCores, availableVirtualCores, pendingVirtualCores, reservedMB, reservedVirtualCores, containersReserved, containersAllocated, containersPending, totalNodes, activeNodes, lostNodes, unhealthyNodes, decommissioningNodes, decommissionedNodes, rebootedNodes, shutdownNodes]
      properties:
        appsSubmitted: {type: integer, format: int64}
        appsCompleted: {type: integer, format: int64}
        appsPending: {type: integer, format: int64}
        appsRunning: {type: integer, format: int64}
        appsFailed: {type: integer, format: int64}
        appsKilled: {type: integer, format: int64}
        totalMB: {type: integer, format: int64}
        allocatedMB: {type: integer, format: int64}
        availableMB: {type: integer, format: int64}
        pendingMB: {type: integer, format: int64}
        totalVirtualCores: {type: integer, format: int64}
        allocatedVirtualCores: {type: integer, format: int64}
        availableVirtualCores: {type: integer, format: int64}
        pendingVirtualCores: {type: integer, format: int64}
        reservedMB: {type: integer, format: int64}
        reservedVirtualCores: {type: integer, format: int64}
        containersReserved: {type: integer, format: int64}
        containersAllocated: {type: integer, format: int64}
        containersPending: {type: integer, format: int64}
        totalNodes: {type: integer, format: int64}
        activeNodes: {type: integer, format: int64}
        lostNodes: {type: integer, format: int64}
        unhealthyNodes: {type: integer, format: int64}
        decommissioningNodes: {type: integer, format: int64}
        decommissionedNodes: {type: integer, format: int64}
        rebootedNodes: {type: integer, format: int64}
        shutdownNodes: {type: integer, format: int64}
    YarnResource:
      type: object
      required: [memory, vCores, resourceInformations]
      properties:
        memory: {type: integer, format: int64, description: MiB.}
        vCores: {type: integer}
        resourceInformations: {type: object, properties: {resourceInformation: {type: array, items: {$ref: "#/components/schemas/YarnResourceInformation"}}}}
    YarnResourceInformation:
      type: object
      required: [name, resourceType, units, value]
      properties:
        name: {type: string}
        resourceType: {type: string}
        units: {type: string}
        value: {type: integer, format: int64}
    YarnReservation:
      type: object
      required: [application-id, maximum-resource-capability]
      properties:
        application-id: {$ref: "#/components/schemas/ApplicationId"}
        maximum-resource-capability: {$ref: "#/components/schemas/YarnResource"}
    YarnNode:
      type: object
      required: [id, rack, state, nodeHostName, nodeHTTPAddress, lastHealthUpdate, healthReport, numContainers, usedMemoryMB, availMemoryMB, usedVirtualCores, availableVirtualCores, usedResource, availableResource, totalResource]
      properties:
        id: {type: string}
        rack: {type: string}
        state: {$ref: "#/components/schemas/NodeState"}
        nodeHostName: {type: string}
        nodeHTTPAddress: {type: string}
        lastHealthUpdate: {type: integer, format: int64}
        healthReport: {type: string}
        numContainers: {type: integer}
        usedMemoryMB: {type: integer, format: int64}
        availMemoryMB: {type: integer, format: int64}
        usedVirtualCores: {type: integer}
        availableVirtualCores: {type: integer}
        nodeLabels: {type: array, items: {type: string}}
        usedResource: {$ref: "#/components/schemas/YarnResource"}
        availableResource: {$ref: "#/components/schemas/YarnResource"}
        totalResource: {$ref: "#/components/schemas/YarnResource"}
    YarnApp:
      type: object
      required: [id, user, name, queue, state, finalStatus, progress, trackingUI, diagnostics, clusterId, applicationType, applicationTags, startedTime, finishedTime, elapsedTime, allocatedMB, allocatedVCores, runningContainers, unmanagedApplication, priority, timeouts]
      properties:
        id: {$ref: "#/components/schemas/ApplicationId"}
        user: {type: string}
        name: {type: string}
        queue: {type: string}
        state: {$ref: "#/components/schemas/ApplicationState"}
        finalStatus: {$ref: "#/components/schemas/FinalStatus"}
        progress: {type: number, description: From 0 to 100.}
        trackingUI: {type: string}
        trackingUrl: {type: string}
        diagnostics: {type: string}
        clusterId: {type: integer, format: int64}
        applicationType: {type: string}
        applicationTags: {type: string, description: Between commas.}
        startedTime: {type: integer, format: int64}
        finishedTime: {type: integer, format: int64}
        elapsedTime: {type: integer, format: int64}
        amContainerLogs: {type: string}
        amHostHttpAddress: {type: string}
        masterNodeId: {type: string}
        allocatedMB: {type: integer, format: int64, description: This and the next two are -1 after the end.}
        allocatedVCores: {type: integer}
        runningContainers: {type: integer}
        memorySeconds: {type: integer, format: int64}
        vcoreSeconds: {type: integer, format: int64}
        logAggregationStatus: {type: string}
        unmanagedApplication: {type: boolean}
        amRPCAddress: {type: string, description: The host and port that the master registered.}
        priority: {type: integer}
        timeouts: {$ref: "#/components/schemas/YarnTimeouts"}
    YarnAttempt:
      type: object
      required: [id, appAttemptId, startTime, finishedTime, containerId, nodeHttpAddress, nodeId, logsLink, appAttemptState, blacklistedNodes]
      properties:
        id: {type: integer}
        appAttemptId: {$ref: "#/components/schemas/AttemptId"}
        startTime: {type: integer, format: int64}
        finishedTime: {type: integer, format: int64}
        containerId: {type: string}
        nodeHttpAddress: {type: string}
        nodeId: {type: string}
        logsLink: {type: string}
        appAttemptState: {type: string, enum: [SCHEDULED, LAUNCHED, RUNNING, FINISHED, FAILED, KILLED]}
        blacklistedNodes: {type: string, description: "The hosts and racks that the current attempt avoids, with a comma and a space between."}
    YarnContainer:
      type: object
      required: [containerId, allocatedMB, allocatedVCores, allocatedResources, assignedNodeId, nodeId, nodeHttpAddress, priority, startedTime, finishedTime, elapsedTime, logUrl, containerExitStatus, containerState]
      properties:
        containerId: {$ref: "#/components/schemas/ContainerId"}
        allocatedMB: {type: integer, format: int64}
        allocatedVCores: {type: integer}
        allocatedResources: {type: object, properties: {entry: {type: array, items: {type: object, properties: {key: {type: string}, value: {type: integer, format: int64}}}}}}
        assignedNodeId: {type: string}
        nodeId: {type: string}
        nodeHttpAddress: {type: string}
        priority: {type: integer}
        startedTime: {type: integer, format: int64}
        finishedTime: {type: integer, format: int64}
        elapsedTime: {type: integer, format: int64}
        logUrl: {type: string}
        containerExitStatus: {type: integer}
        containerState: {type: string, description: "As on YARN, RUNNING from the grant on."}
    YarnScheduler:
      type: object
      required: [type, queueName, queuePath, capacity, usedCapacity, maxCapacity, queues]
      properties:
        type: {type: string}
        queueName: {type: string}
        queuePath: {type: string}
        capacity: {type: number}
        usedCapacity: {type: number}
        maxCapacity: {type: number}
        queues: {type: object, properties: {queue: {type: array, items: {$ref: "#/components/schemas/YarnQueue"}}}}
    YarnQueue:
      type: object
      required: [type, queueName, queuePath, capacity, usedCapacity, maxCapacity, absoluteCapacity, absoluteUsedCapacity, absoluteMaxCapacity, state, weight, orderingPolicyInfo, numApplications, numActiveApplications, numPendingApplications, numContainers, allocatedContainers, pendingContainers, resourcesUsed, usedAMResource, minEffectiveCapacity, maxEffectiveCapacity, capacities]
      properties:
        type: {type: string}
        queueName: {type: string}
        queuePath: {type: string}
        capacity: {type: number, description: "The pool's percentage of the cluster when every pool wants all of it."}
        usedCapacity: {type: number, description: "What it holds, as a percentage of capacity."}
        maxCapacity: {type: number, description: "Its maximum, as a percentage of the cluster."}
        absoluteCapacity: {type: number}
        absoluteUsedCapacity: {type: number, description: "Its dominant share, as a percentage."}
        absoluteMaxCapacity: {type: number}
        state: {type: string}
        weight: {type: number}
        orderingPolicyInfo: {type: string, enum: [fair, fifo]}
        numApplications: {type: integer}
        numActiveApplications: {type: integer}
        numPendingApplications: {type: integer, description: "Those whose master has no container yet."}
        numContainers: {type: integer}
        allocatedContainers: {type: integer}
        pendingContainers: {type: integer}
        resourcesUsed: {$ref: "#/components/schemas/YarnResource"}
        usedAMResource: {$ref: "#/components/schemas/YarnResource"}
        minEffectiveCapacity: {$ref: "#/components/schemas/YarnResource"}
        maxEffectiveCapacity: {$ref: "#/components/schemas/YarnResource"}
        capacities: {type: object, properties: {queueCapacitiesByPartition: {type: array, items: {$ref: "#/components/schemas/YarnPartition"}}}}
    YarnPartition:
      type: object
      required: [partitionName, capacity, usedCapacity, maxCapacity, absoluteCapacity, absoluteUsedCapacity, absoluteMaxCapacity]
      properties:
        partitionName: {type: string, description: "Empty, since a pool's shares ignore labels."}
        capacity: {type: number}
        usedCapacity: {type: number}
        maxCapacity: {type: number}
        absoluteCapacity: {type: number}
        absoluteUsedCapacity: {type: number}
        absoluteMaxCapacity: {type: number}
    YarnStatistic:
      type: object
      required: [state, type, count]
      properties:
        state: {$ref: "#/components/schemas/ApplicationState"}
        type: {type: string, description: "In lower case, or * for any."}
        count: {type: integer}
    YarnAppQueue:
      type: object
      required: [queue]
      properties:
        queue: {type: string}
    YarnAppPriority:
      type: object
      properties:
        priority: {oneOf: [{type: integer}, {type: string}], description: "Higher is served first. A number in replies."}
    YarnTimeouts:
      type: object
      required: [timeout]
      properties:
        timeout: {type: array, items: {$ref: "#/components/schemas/YarnTimeout"}}
    YarnTimeout:
      type: object
      required: [type, expiryTime]
      properties:
        type: {type: string, description: "LIFETIME."}
        expiryTime: {type: string, description: "Such as 2030-01-31T12:00:00.000+0000. A reply has UNLIMITED for none."}
        remainingTimeInSeconds: {type: integer, format: int64, description: "In replies; -1 for no limit."}
    YarnAppState:
      type: object
      required: [state]
      properties:
        state: {$ref: "#/components/schemas/ApplicationState"}
        diagnostics: {type: string}
    YarnSubmission:
      description: "Other fields of YARN's, such as ACLs and credentials, are accepted and have no effect."
      type: object
      required: [application-id]
      properties:
        application-id: {$ref: "#/components/schemas/ApplicationId"}
        application-name: {type: string}
        application-type: {type: string}
        queue: {type: string}
        application-tags: {type: object, properties: {tag: {oneOf: [{type: string}, {type: array, items: {type: string}}]}}}
        resource: {$ref: "#/components/schemas/YarnSize"}
        am-container-spec: {$ref: "#/components/schemas/YarnLaunch"}
        priority: {oneOf: [{type: integer}, {type: string}]}
        unmanaged-AM: {oneOf: [{type: boolean}, {type: string}]}
        max-app-attempts: {oneOf: [{type: integer}, {type: string}]}
        attempt-failures-validity-interval: {oneOf: [{type: integer}, {type: string}], description: The attempt window in milliseconds.}
        keep-containers-across-application-attempts: {oneOf: [{type: boolean}, {type: string}]}
        app-node-label-expression: {type: string}
        am-container-node-label-expression: {type: string, description: "If given, must equal the one above."}
    YarnSize:
      type: object
      properties:
        memory: {oneOf: [{type: integer}, {type: string}], description: MiB.}
        vCores: {oneOf: [{type: integer}, {type: string}]}
    YarnLaunch:
      type: object
      required: [commands]
      properties:
        commands: {type: object, properties: {command: {oneOf: [{type: string}, {type: array, items: {type: string}}]}}}
        environment: {type: object, properties: {entry: {oneOf: [{$ref: "#/components/schemas/YarnVariable"}, {type: array, items: {$ref: "#/components/schemas/YarnVariable"}}]}}}
        local-resources: {type: object, properties: {entry: {oneOf: [{$ref: "#/components/schemas/YarnFileEntry"}, {type: array, items: {$ref: "#/components/schemas/YarnFileEntry"}}]}}}
    YarnVariable:
      type: object
      required: [key, value]
      properties:
        key: {type: string}
        value: {type: string}
    YarnFileEntry:
      type: object
      required: [key, value]
      properties:
        key: {type: string}
        value: {$ref: "#/components/schemas/YarnFile"}
    YarnFile:
      type: object
      required: [resource, type]
      properties:
        resource: {type: string, description: A file URL.}
        type: {type: string, enum: [FILE, ARCHIVE]}
        visibility: {type: string, enum: [APPLICATION, PRIVATE, PUBLIC]}
        size: {oneOf: [{type: integer}, {type: string}]}
        timestamp: {oneOf: [{type: integer}, {type: string}], description: Must be the file's modification time.}

    # The embedded cluster's own JSON, which is that of the Go package records. An empty list is left out.
    Resource:
      type: object
      properties:
        memoryMiB: {type: integer, format: int64}
        vcores: {type: integer}
        named: {type: object, additionalProperties: {type: integer, format: int64}, description: "Other resources, such as yarn.io/gpu."}
    Token:
      type: object
      properties:
        identifier: {type: string, format: byte}
        password: {type: string, format: byte}
        kind: {type: string}
        service: {type: string}
    NodeToken:
      type: object
      required: [node, token]
      properties:
        node: {type: string}
        token: {$ref: "#/components/schemas/Token"}
    MasterToken:
      type: object
      required: [attempt, token]
      properties:
        attempt: {$ref: "#/components/schemas/AttemptId"}
        token: {$ref: "#/components/schemas/Token"}
    ClusterInfo:
      type: object
      properties:
        version: {type: string}
        started: {type: string, format: date-time}
        staging: {type: string, description: The URL of the folder for staged files.}
    NewApplication:
      type: object
      required: [id, maximum]
      properties:
        id: {$ref: "#/components/schemas/ApplicationId"}
        maximum: {$ref: "#/components/schemas/Resource"}
    Submission:
      type: object
      required: [id]
      properties:
        id: {$ref: "#/components/schemas/ApplicationId"}
        name: {type: string}
        type: {type: string}
        queue: {type: string}
        tags: {type: array, items: {type: string}}
        label: {type: string}
        resource: {$ref: "#/components/schemas/Resource"}
        launch: {$ref: "#/components/schemas/Launch"}
        unmanaged: {type: boolean, description: "The submitter is the master, and none is launched."}
        maxAttempts: {type: integer}
        attemptWindowMillis: {type: integer, format: int64, description: How long a master's failure counts towards maxAttempts. The default is for ever.}
        rolledLogs: {type: string, description: "Kept for YARN's sake; the embedded cluster does not aggregate logs."}
        keepContainers: {type: boolean}
        priority: {type: integer, format: int32, description: "Within a pool, the highest is served first."}
        lifetimeSeconds: {type: integer, format: int64, description: How long after its submission the application is killed. The default is never.}
        view: {$ref: "#/components/schemas/ACL"}
        modify: {$ref: "#/components/schemas/ACL"}
    ACL:
      description: Kept for YARN's sake; the embedded cluster has one user.
      type: object
      properties:
        users: {type: array, items: {type: string}}
        groups: {type: array, items: {type: string}}
    Launch:
      type: object
      required: [command]
      properties:
        name: {type: string}
        command: {type: array, items: {type: string}, description: The program and its arguments. No shell reads them.}
        env: {type: object, additionalProperties: {type: string}}
        path: {type: array, items: {type: string}, description: Folders to put first on the PATH.}
        files: {type: array, items: {$ref: "#/components/schemas/File"}}
        credentials: {type: string, format: byte, description: A Hadoop token file.}
        secrets: {type: object, additionalProperties: {type: string, format: byte}, description: Files for the folder that BOBBIN_SECRETS names.}
        retry:
          description: Has the node run a failed command again in the same container. Exits 137 and 143 are never retried.
          type: object
          required: [max]
          properties:
            max: {type: integer, minimum: -1, description: How many times it may run again. -1 sets no limit.}
            exitCodes: {type: array, items: {type: integer}, description: "If given, the only codes that are retried."}
            delaySeconds: {type: integer, description: The pause before each retry. One second unless set.}
            windowSeconds: {type: integer, description: How long a retry counts towards max. For ever unless set.}
    File:
      type: object
      required: [name, url]
      properties:
        name: {type: string}
        url: {type: string}
        archive: {type: boolean}
        visibility: {type: string, enum: [APPLICATION, PRIVATE, PUBLIC]}
        size: {type: integer, format: int64}
        modified: {type: string, format: date-time, description: Must match the source to the millisecond.}
    Application:
      type: object
      required: [id, name, state, finalStatus, progress, used, containers]
      properties:
        id: {$ref: "#/components/schemas/ApplicationId"}
        name: {type: string}
        type: {type: string}
        user: {type: string}
        queue: {type: string}
        tags: {type: array, items: {type: string}}
        unmanaged: {type: boolean}
        state: {$ref: "#/components/schemas/ApplicationState"}
        finalStatus: {$ref: "#/components/schemas/FinalStatus"}
        diagnostics: {type: string}
        progress: {type: number, description: From 0 to 1.}
        attempt: {$ref: "#/components/schemas/AttemptId"}
        host: {type: string, description: "With port, where the master listens."}
        port: {type: integer}
        trackingUrl: {type: string}
        used: {$ref: "#/components/schemas/Resource"}
        containers: {type: integer}
        started: {type: string, format: date-time}
        finished: {type: string, format: date-time}
        logAggregation: {type: string}
        reserved: {$ref: "#/components/schemas/Resource"}
        memorySeconds: {type: integer, format: int64, description: "The MiB that it has held, times the seconds held."}
        vcoreSeconds: {type: integer, format: int64, description: The same for vcores.}
        priority: {type: integer, description: Higher numbers go first within a pool.}
    Attempt:
      type: object
      required: [id]
      properties:
        id: {$ref: "#/components/schemas/AttemptId"}
        master: {$ref: "#/components/schemas/Container"}
        diagnostics: {type: string}
        started: {type: string, format: date-time}
        finished: {type: string, format: date-time}
    Container:
      type: object
      required: [id, node]
      properties:
        id: {$ref: "#/components/schemas/ContainerId"}
        node: {type: string}
        nodeAddress: {type: string, description: What comes between the scheme and the node's routes.}
        resource: {$ref: "#/components/schemas/Resource"}
        priority: {type: integer}
        requestId: {type: integer, format: int64}
        tag: {type: string}
        token: {$ref: "#/components/schemas/Token"}
        allocationTags: {type: array, items: {type: string}}
        opportunistic: {type: boolean}
        version: {type: integer, description: Counts the updates.}
    ContainerStatus:
      type: object
      required: [id, state, exitStatus]
      properties:
        id: {$ref: "#/components/schemas/ContainerId"}
        state: {$ref: "#/components/schemas/ContainerState"}
        exitStatus: {type: integer, description: "An exit code or, if negative, one of YARN's reasons."}
        diagnostics: {type: string}
        fetching: {type: boolean, description: The node has yet to start the command.}
    ContainerReport:
      type: object
      required: [container, state, exitStatus]
      properties:
        container: {$ref: "#/components/schemas/Container"}
        state: {$ref: "#/components/schemas/ContainerState"}
        exitStatus: {type: integer}
        diagnostics: {type: string}
        created: {type: string, format: date-time}
        finished: {type: string, format: date-time}
    Node:
      type: object
      required: [id, rack, state, capacity, used, containers]
      properties:
        id: {type: string}
        address: {type: string}
        rack: {type: string}
        state: {$ref: "#/components/schemas/NodeState"}
        labels: {type: array, items: {type: string}}
        capacity: {$ref: "#/components/schemas/Resource"}
        used: {$ref: "#/components/schemas/Resource"}
        containers: {type: integer}
        health: {type: string}
        lastSeen: {type: string, format: date-time}
        blacklistedFor: {type: array, items: {type: string}, description: "Named resources, or * for all."}
        attributes: {type: object, additionalProperties: {type: string}, description: What constraints can test.}
    NodeSpec:
      type: object
      required: [capacity]
      properties:
        name: {type: string, description: "The host name; the first free one of node1, node2 and so on if absent."}
        rack: {type: string}
        label: {type: string}
        capacity: {$ref: "#/components/schemas/Resource"}
        attributes: {type: object, additionalProperties: {type: string}, description: What constraints can test.}
    Pool:
      type: object
      required: [name, share, used, demand, applications]
      properties:
        name: {type: string}
        weight: {type: number}
        order: {type: string, enum: [fifo, fair]}
        min: {$ref: "#/components/schemas/Resource"}
        max: {$ref: "#/components/schemas/Resource"}
        share: {$ref: "#/components/schemas/Resource"}
        used: {$ref: "#/components/schemas/Resource"}
        demand: {$ref: "#/components/schemas/Resource"}
        applications: {type: integer}
    Queue:
      type: object
      required: [name, capacity, maxCapacity, usedCapacity]
      properties:
        name: {type: string}
        capacity: {type: number, description: "Its part of its parent's share, when every pool wants the whole cluster."}
        maxCapacity: {type: number, description: The most that it may have of its parent's limit.}
        usedCapacity: {type: number, description: The part of its share that is in use. It is over 1 while the pool borrows.}
        labels: {type: array, items: {type: string}}
        children: {type: array, items: {$ref: "#/components/schemas/Queue"}}
    Explanation:
      type: object
      properties:
        reasons: {type: array, items: {type: string}}
        requests: {type: array, items: {$ref: "#/components/schemas/Wait"}}
    Wait:
      type: object
      required: [requestId, priority, resource, count]
      properties:
        requestId: {type: integer, format: int64}
        priority: {type: integer}
        resource: {$ref: "#/components/schemas/Resource"}
        count: {type: integer}
        tag: {type: string}
        reasons: {type: array, items: {type: string}}
    StoreSummary:
      type: object
      required: [revision, keys, bytes, replies]
      properties:
        revision: {type: integer, format: int64}
        keys: {type: integer}
        bytes: {type: integer}
        replies: {type: integer, format: int64, description: For Idempotency-After.}
    StoreEntry:
      type: object
      required: [key, revision]
      properties:
        key: {type: string}
        value: {type: string}
        base64: {type: string, format: byte, description: "In place of value, for bytes that are not UTF-8."}
        revision: {type: integer, format: int64}
        owner: {type: string, description: "A container's id, or an instance such as web_0."}
        deleted: {type: boolean, description: Only in a watch.}
    KeyRange:
      type: object
      description: Either a key, or any of prefix, start and end.
      properties:
        key: {type: string}
        prefix: {type: string}
        start: {type: string}
        end: {type: string, description: It is not in the range.}
    StoreCondition:
      type: object
      description: A key, and exactly one of the other fields.
      required: [key]
      properties:
        key: {type: string}
        exists: {type: boolean}
        value: {type: string}
        base64: {type: string, format: byte, description: "In place of value, for bytes that are not UTF-8."}
        revision: {type: integer, format: int64, description: A key that is absent has 0.}
    StorePut:
      type: object
      required: [key]
      properties:
        key: {type: string}
        value: {type: string}
        base64: {type: string, format: byte, description: "In place of value, for bytes that are not UTF-8."}
        owned: {type: boolean, description: Remove the key when the calling container ends.}
        keepOwner: {type: boolean, description: Leave the key with the owner that it has.}
    StoreOperation:
      type: object
      description: Exactly one of the fields.
      properties:
        get: {$ref: "#/components/schemas/KeyRange"}
        put: {$ref: "#/components/schemas/StorePut"}
        delete: {$ref: "#/components/schemas/KeyRange"}
    Transaction:
      type: object
      properties:
        if: {type: array, items: {$ref: "#/components/schemas/StoreCondition"}}
        then: {type: array, items: {$ref: "#/components/schemas/StoreOperation"}}
        else: {type: array, items: {$ref: "#/components/schemas/StoreOperation"}}
    StoreOperationResult:
      type: object
      required: [count]
      properties:
        count: {type: integer, description: "The keys that it found, replaced or deleted."}
        entries: {type: array, items: {$ref: "#/components/schemas/StoreEntry"}, description: What a get found.}
    TransactionResult:
      type: object
      required: [succeeded, revision, results]
      properties:
        succeeded: {type: boolean, description: The conditions held.}
        revision: {type: integer, format: int64}
        results: {type: array, items: {$ref: "#/components/schemas/StoreOperationResult"}}
    ChangeList:
      type: object
      required: [changes, revision]
      properties:
        changes: {type: array, items: {$ref: "#/components/schemas/StoreEntry"}}
        revision: {type: integer, format: int64, description: Pass it as after in the next call.}
        ended: {type: boolean, description: "The application has ended, and no change will follow."}
    RegisterRequest:
      type: object
      properties:
        host: {type: string}
        port: {type: integer}
        trackingUrl: {type: string}
    Registration:
      type: object
      required: [maximum]
      properties:
        maximum: {$ref: "#/components/schemas/Resource"}
        queue: {type: string}
        previous: {type: array, items: {$ref: "#/components/schemas/Container"}, description: Running containers of earlier attempts.}
        nodeTokens: {type: array, items: {$ref: "#/components/schemas/NodeToken"}}
        blacklist: {type: array, items: {type: string}, description: The hosts and racks that earlier attempts left blacklisted.}
        blacklistKnown: {type: boolean, description: Always true here.}
    Ask:
      description: "One row of demand, keyed by priority, request id and location."
      type: object
      required: [priority, requestId, location, count, resource]
      properties:
        priority: {type: integer, description: Lower numbers go first.}
        requestId: {type: integer, format: int64}
        location: {type: string, description: "A host, a rack, or * for the total."}
        count: {type: integer, description: "Absolute. Zero at * deletes every row of the request id."}
        resource: {$ref: "#/components/schemas/Resource"}
        strict: {type: boolean, description: Only narrower rows may be granted.}
        label: {type: string}
        allocationTags: {type: array, items: {type: string}}
        constraints: {type: array, items: {$ref: "#/components/schemas/Constraint"}, description: "An ask with these or with tags is for *, and cannot share a heartbeat with one that has neither."}
        opportunistic: {type: boolean}
    AllocateRequest:
      type: object
      required: [responseId]
      properties:
        responseId: {type: integer, description: "0 after registering, then that of the latest response."}
        progress: {type: number}
        asks: {type: array, items: {$ref: "#/components/schemas/Ask"}}
        release: {type: array, items: {$ref: "#/components/schemas/ContainerId"}}
        blacklistAdd: {type: array, items: {type: string}}
        blacklistRemove: {type: array, items: {type: string}}
        nodeFailures: {type: array, items: {$ref: "#/components/schemas/NodeFailure"}}
        updates: {type: array, items: {$ref: "#/components/schemas/ContainerUpdate"}}
        trackingUrl: {type: string, description: Replaces the one that was registered.}
    Constraint:
      description: "Exactly one of tag, attribute, any and all. See placement.md."
      type: object
      properties:
        tag: {type: string, description: The node or rack must already have from min to max containers with it.}
        scope: {type: string, enum: [node, rack]}
        min: {type: integer}
        max: {type: integer}
        namespace: {type: string, description: "self if absent; or not-self, all, app-id/ID or app-tag/TAG."}
        attribute: {type: string}
        value: {type: string}
        not: {type: boolean, description: The attribute must not have the value.}
        any: {type: array, items: {$ref: "#/components/schemas/Constraint"}}
        all: {type: array, items: {$ref: "#/components/schemas/Constraint"}}
    UnplacedAsk:
      description: What the cluster has given up on. Only a test's cluster ever does.
      type: object
      required: [requestId, count]
      properties:
        requestId: {type: integer, format: int64}
        count: {type: integer}
    UpdateType: {type: string, enum: [INCREASE_RESOURCE, DECREASE_RESOURCE, PROMOTE_EXECUTION_TYPE, DEMOTE_EXECUTION_TYPE]}
    ContainerUpdate:
      description: >-
        A decrease or a demotion is answered at once, and the others when the node has room. An increase to no
        more than the container has withdraws the one that waits, and is not answered.
      type: object
      required: [id, version, type]
      properties:
        id: {$ref: "#/components/schemas/ContainerId"}
        version: {type: integer, description: The container's latest.}
        type: {$ref: "#/components/schemas/UpdateType"}
        resource: {$ref: "#/components/schemas/Resource"}
    UpdatedContainer:
      type: object
      required: [type, container]
      properties:
        type: {$ref: "#/components/schemas/UpdateType"}
        container: {$ref: "#/components/schemas/Container"}
    RefusedUpdate:
      type: object
      required: [id, reason]
      properties:
        id: {$ref: "#/components/schemas/ContainerId"}
        reason: {type: string, enum: [INVALID_CONTAINER_ID, INCORRECT_CONTAINER_VERSION_ERROR, RESOURCE_OUTSIDE_ALLOWED_RANGE, UNSUPPORTED]}
        version: {type: integer, description: "The container's latest, if the update named another."}
        message: {type: string}
    AppPriority:
      type: object
      required: [priority]
      properties:
        priority: {type: integer}
    NodeFailure:
      type: object
      required: [node]
      properties:
        node: {type: string}
        resource: {type: string, description: The named resource that failed; the whole node if absent.}
    AllocateResponse:
      type: object
      required: [responseId, headroom, nodeCount]
      properties:
        responseId: {type: integer}
        granted: {type: array, items: {$ref: "#/components/schemas/Container"}}
        completed: {type: array, items: {$ref: "#/components/schemas/ContainerStatus"}}
        previous: {type: array, items: {$ref: "#/components/schemas/Container"}}
        updatedNodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        maximum: {$ref: "#/components/schemas/Resource", description: "The largest container, when it has changed."}
        nodeTokens: {type: array, items: {$ref: "#/components/schemas/NodeToken"}}
        masterToken: {$ref: "#/components/schemas/Token", description: Replaces the one in use.}
        preemption: {$ref: "#/components/schemas/Preemption"}
        headroom: {$ref: "#/components/schemas/Resource"}
        nodeCount: {type: integer}
        shutdown: {type: boolean}
        updated: {type: array, items: {$ref: "#/components/schemas/UpdatedContainer"}}
        refusedUpdates: {type: array, items: {$ref: "#/components/schemas/RefusedUpdate"}}
        unplaced: {type: array, items: {$ref: "#/components/schemas/UnplacedAsk"}}
    Preemption:
      type: object
      properties:
        strict: {type: array, items: {$ref: "#/components/schemas/ContainerId"}}
        negotiable: {type: array, items: {$ref: "#/components/schemas/ContainerId"}}
        withdrawn: {type: array, items: {$ref: "#/components/schemas/ContainerId"}}
    FinishRequest:
      type: object
      required: [status]
      properties:
        status: {$ref: "#/components/schemas/FinalStatus"}
        diagnostics: {type: string}
    Start:
      type: object
      required: [container, launch]
      properties:
        container: {$ref: "#/components/schemas/Container"}
        launch: {$ref: "#/components/schemas/Launch"}
    NodeResult:
      description: An empty object is a success.
      type: object
      properties:
        status: {$ref: "#/components/schemas/ContainerStatus"}
        error: {$ref: "#/components/schemas/Error"}
    LogFile:
      type: object
      required: [name, size]
      properties:
        name: {type: string}
        size: {type: integer, format: int64}

    # The control API's JSON.
    Status:
      type: object
      required: [id, name, attempt, revision, started, progress, services, requests, failures, blacklisted]
      properties:
        id: {$ref: "#/components/schemas/ApplicationId"}
        name: {type: string}
        attempt: {type: integer}
        revision: {type: integer, format: int64, description: Changes whenever the rest may have.}
        started: {type: string, format: date-time}
        progress: {type: number}
        specRevision: {type: integer, description: The revision of the spec that is wanted. The one that was submitted is 1.}
        rollout: {$ref: "#/components/schemas/Rollout"}
        outcome: {$ref: "#/components/schemas/Outcome"}
        services: {type: array, items: {$ref: "#/components/schemas/ServiceStatus"}}
        requests: {$ref: "#/components/schemas/Counts"}
        failures: {type: array, items: {$ref: "#/components/schemas/Instance"}, description: "The latest, oldest first."}
        endedGenerations: {type: array, items: {$ref: "#/components/schemas/EndedGeneration"}, description: "The latest, oldest first."}
        blacklisted: {type: array, items: {type: string}}
        mayLackEnded: {type: boolean, description: The list of containers may no longer have all that have ended.}
        results: {type: string, description: The spec's folder for results.}
    EndedGeneration:
      description: One run of a gang that was cut short.
      type: object
      required: [service, number, finished, fault, reason]
      properties:
        service: {type: string}
        number: {type: integer}
        finished: {type: string, format: date-time}
        fault: {type: string, enum: [none, application, cluster]}
        member: {type: string, description: "The member whose end was the cause, if one was."}
        container: {$ref: "#/components/schemas/ContainerId"}
        reason: {type: string}
    Outcome:
      type: object
      properties:
        status: {type: string, enum: [succeeded, failed, killed]}
        diagnostics: {type: string}
        cause:
          type: string
          enum: [command, memory, deadline, killed, never_granted, cluster]
          description: Set by the master, unless the application has succeeded.
        exitStatus: {type: integer, description: "That of the container or task that failed, if one did."}
        requested: {type: boolean, description: Set by the master if a caller has shut the application down.}
    Counts:
      type: object
      required: [waiting, pending, held, starting, running, ready, succeeded, failed]
      properties:
        waiting: {type: integer, description: Not asked for yet.}
        pending: {type: integer}
        held: {type: integer}
        starting: {type: integer}
        running: {type: integer}
        ready: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer}
    ServiceStatus:
      type: object
      required: [name, state, instances, resource, priority, waiting, pending, held, starting, running, ready, succeeded, failed, restarts]
      properties:
        name: {type: string}
        state: {type: string, enum: [waiting, starting, running, idle, finished, failed]}
        instances: {type: integer}
        resource: {$ref: "#/components/schemas/Resource"}
        priority: {type: integer}
        waiting: {type: integer, description: Not asked for yet.}
        pending: {type: integer}
        held: {type: integer}
        starting: {type: integer}
        running: {type: integer}
        ready: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer}
        restarts: {type: integer}
        specRevision: {type: integer, description: The revision that its new containers get.}
        outdated: {type: integer, description: How many of its containers have another.}
        generation: {type: integer, description: That of a gang that restarts together.}
        tasks: {$ref: "#/components/schemas/TaskProgress"}
        after: {type: array, items: {type: string}, description: The services that must finish first.}
        hasReadyCheck: {type: boolean}
        hasLiveCheck: {type: boolean}
        savesResults: {type: boolean}
    TaskProgress:
      type: object
      required: [total, waiting, running, succeeded, failed]
      properties:
        total: {type: integer}
        waiting: {type: integer}
        running: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer}
        resumed: {type: integer, description: How many of those that succeeded were run by an earlier application.}
        firstFailed: {type: array, items: {type: integer}, description: "The lowest numbers of those that have failed, up to 20."}
        copies: {type: integer, description: How many second runs stragglers have been given.}
        copying: {type: integer, description: How many of those are of unfinished tasks.}
        open: {type: boolean, description: Anyone may still add tasks.}
        started: {type: string, format: date-time}
    Enqueue:
      type: object
      properties:
        inputs:
          type: array
          items: {type: string}
          description: One for each task, of up to 64 KiB. None may be blank, or hold NUL, CR or LF.
        close: {type: boolean, description: Close the queue after them. Closing it again is harmless.}
    Enqueued:
      type: object
      required: [first, count]
      properties:
        first: {type: integer, description: The number of the first new task. The others follow it.}
        count: {type: integer}
    TaskStates:
      type: object
      required: [unfinished]
      description: A task that is in no set is waiting.
      properties:
        running: {$ref: "#/components/schemas/TaskRanges"}
        succeeded: {$ref: "#/components/schemas/TaskRanges"}
        failed: {$ref: "#/components/schemas/TaskRanges"}
        resumed: {$ref: "#/components/schemas/TaskRanges"}
        unfinished: {type: integer, description: How many are waiting or running.}
    TaskRanges:
      type: array
      description: A set of tasks, as the first and last number of each range.
      items: {type: array, items: {type: integer}, minItems: 2, maxItems: 2}
    Instance:
      description: "A container, as its master knows it."
      type: object
      required: [id, name, index, node, resource, state, ready, granted]
      properties:
        id: {$ref: "#/components/schemas/ContainerId"}
        name: {type: string}
        service: {type: string}
        request: {type: integer}
        index: {type: integer}
        specRevision: {type: integer}
        node: {type: string}
        nodeAddress: {type: string, description: "That of the node's web service, with no scheme."}
        resource: {$ref: "#/components/schemas/Resource"}
        state: {type: string, enum: [held, starting, running, stopping, succeeded, failed, lost, stopped]}
        ready: {type: boolean}
        preempting: {type: boolean, description: The cluster has given notice that it will take the container back.}
        granted: {type: string, format: date-time}
        started: {type: string, format: date-time}
        finished: {type: string, format: date-time}
        exitStatus: {type: integer}
        diagnostics: {type: string}
        generation: {type: integer, description: "Among a status's failures, the one in which a gang's member failed."}
    HeldLaunch:
      type: object
      required: [command]
      properties:
        command: {type: array, items: {type: string}, description: Run with no shell.}
        env: {type: object, additionalProperties: {type: string}}
        name: {type: string, description: "What the container is called from now on: up to 64 letters, digits, dots, dashes and underscores."}
    Cursor: {type: integer, format: int64, description: "The number of the last event that the reply has, or whose effect it shows."}
    Event:
      type: object
      required: [number, time, type]
      properties:
        number: {type: integer, format: int64, description: "Counts from 1, with no gaps, through all attempts."}
        time: {type: string, format: date-time}
        type:
          type: string
          enum: [granted, started, exited, preemption, preemptionWithdrawn, refused, cancelled, gangRestarted, rollout, ended]
          description: Pass over a type that you do not know.
        container: {$ref: "#/components/schemas/Instance"}
        fault: {type: string, enum: [none, application, cluster], description: Who is to blame for an exit or a gang's restart.}
        request: {type: integer, description: The one that was refused or cancelled.}
        service: {type: string, description: The one that was refused or restarted.}
        count: {type: integer, description: How many containers were refused or cancelled.}
        reason: {type: string, description: "Why they were refused, or why the gang restarted."}
        rollout: {$ref: "#/components/schemas/Rollout"}
        outcome: {$ref: "#/components/schemas/Outcome"}
    InstanceWait:
      type: object
      required: [count, priority, resource, since, reason]
      properties:
        service: {type: string}
        request: {type: integer}
        count: {type: integer}
        priority: {type: integer}
        resource: {$ref: "#/components/schemas/Resource"}
        since: {type: string, format: date-time}
        reason: {type: string}
    Request:
      type: object
      required: [resource]
      properties:
        resource: {$ref: "#/components/schemas/Resource"}
        priority: {type: integer, description: 1 if absent.}
        count: {type: integer, description: "At least 1, and 1 if absent."}
        command: {type: array, items: {type: string}, description: Run with no shell. Without one the containers are held.}
        env: {type: object, additionalProperties: {type: string}}
        nodes: {type: array, items: {type: string}}
        racks: {type: array, items: {type: string}}
        relaxLocality: {type: boolean}
        nodeLabel: {type: string}
        control: {type: boolean, description: Lets the containers use every route.}
        files:
          type: array
          description: "For each container's working folder, also if it is launched later. A name has no slash, and the time of modification is required."
          items: {$ref: "#/components/schemas/File"}
        upload:
          type: string
          pattern: "^[A-Za-z0-9]{0,64}$"
          description: Once the request is done, the master removes the files named request-UPLOAD-* from the application's staging folder.
    RequestStatus:
      type: object
      required: [id, priority, count, pending, granted, cancelled, containers]
      properties:
        id: {type: integer}
        resource: {$ref: "#/components/schemas/Resource"}
        priority: {type: integer}
        count: {type: integer}
        pending: {type: integer}
        granted: {type: integer}
        cancelled: {type: integer}
        containers: {type: array, items: {$ref: "#/components/schemas/ContainerId"}}
        error: {type: string, description: Why the cluster refused the rest.}
    Cancel:
      type: object
      required: [priorities]
      properties:
        priorities: {type: array, items: {type: integer}, description: "Taken in this order, newest request first."}
        count: {type: integer, description: All if absent.}
    Removal:
      type: object
      required: [containers]
      properties:
        containers: {type: array, items: {type: string}, description: "Ids, names such as web_0, or a service's name for all its containers."}
        replace: {type: boolean, description: "Keep the service's scale, so that the instance starts again."}
    EndpointList:
      type: object
      required: [endpoints, missing, version]
      properties:
        endpoints:
          type: array
          items:
            type: object
            required: [instance, service, index, container, name, host, port]
            properties:
              instance: {type: string}
              service: {type: string}
              index: {type: integer}
              container: {$ref: "#/components/schemas/ContainerId"}
              name: {type: string, description: "The port's, in the spec."}
              host: {type: string}
              port: {type: integer}
        missing: {type: integer, description: How many instances are wanted and not listed.}
        version: {type: integer, format: int64, description: "Changes whenever the rest does, and means the same to every attempt."}
    Update:
      type: object
      required: [spec]
      properties:
        spec: {type: object, description: "In the form that GET /spec returns, with every file staged."}
        after: {type: integer, description: "Refuse the update unless this is the number of the latest rollout, or 0 if there is none."}
        dryRun: {type: boolean}
    Plan:
      type: object
      required: [changes]
      properties:
        changes: {type: array, items: {$ref: "#/components/schemas/ServiceChange"}, description: In the order of their turns.}
        rollout: {$ref: "#/components/schemas/Rollout"}
    ServiceChange:
      type: object
      required: [service, action, restarts, differences]
      properties:
        service: {type: string}
        action: {type: string, enum: [add, remove, replace, adjust]}
        restarts: {type: integer, description: How many containers are replaced.}
        differences:
          type: array
          items:
            type: object
            required: [key, restarts]
            properties:
              key: {type: string, description: "Such as env.MODE. A file's source stands for its digest."}
              from: {description: Any JSON value. Absent if the key was.}
              to: {description: Any JSON value. Absent if the key is.}
              restarts: {type: boolean, description: Whether it needs new containers.}
    Rollout:
      type: object
      required: [number, kind, state, from, to, started]
      properties:
        number: {type: integer}
        kind: {type: string, enum: [update, rollback, restart]}
        state: {type: string, enum: [rolling, rollingBack, rolledOut, rolledBack, halted]}
        from: {type: integer, description: A revision of the spec.}
        to: {type: integer}
        reason: {type: string, description: Why it rolls back or has halted.}
        started: {type: string, format: date-time}
        finished: {type: string, format: date-time}
    AgentReport:
      type: object
      properties:
        ports: {type: array, items: {type: integer}, description: In the order of the service's.}
        generation: {type: integer, description: The gang's generation that the agent is prepared for or runs.}
        ready: {type: boolean, description: Absent until the command has been ready once.}
        failure: {type: string, description: Why the live check has given up.}
        exit:
          type: object
          description: The last time that a gang member's command ended by itself.
          properties:
            generation: {type: integer}
            code: {type: integer}
            time: {type: string, format: date-time}
    Orders:
      type: object
      required: [version, order, generation]
      properties:
        version: {type: integer, format: int64}
        order: {type: string, enum: [prepare, run, exit, abandon]}
        generation: {type: integer}
        worldSize: {type: integer}
        peers: {type: array, items: {type: string}}
        task: {type: integer, description: "With abandon, the task whose run is to stop because another has succeeded."}
    Turn:
      type: object
      required: [number]
      properties:
        number: {type: integer, description: One more than the number of results that the worker has had.}
        call: {type: integer, description: "Counts the worker's turns, since several can have one number."}
        finished: {$ref: "#/components/schemas/TaskResult"}
        earlier:
          type: array
          items: {$ref: "#/components/schemas/TaskResult"}
          description: The results just before `finished`, oldest first, that are later than the last answer's `saved`.
        running: {type: integer, description: A task that is taking a while. The answer has no task.}
        saving: {type: array, items: {type: integer}, description: "Tasks that it has run, and will report once their files and output are durable."}
        more: {type: integer, description: "How many tasks it would take beyond one, up to 63."}
        leaving: {type: boolean, description: "It cannot go on, and takes no task."}
    TaskResult:
      type: object
      required: [task, exit]
      properties:
        task: {type: integer}
        exit: {type: integer}
        milliseconds: {type: integer, format: int64, description: How long the run took.}
    Assignment:
      type: object
      properties:
        task: {type: integer, description: "Absent when none is left, and the worker should exit, unless `wait` is set."}
        input: {type: string, format: byte, description: The task's line.}
        more:
          type: array
          description: The tasks to run after it.
          items:
            type: object
            required: [task]
            properties:
              task: {type: integer}
              input: {type: string, format: byte}
        wait: {type: boolean, description: "There is no task yet, and the worker should take another turn."}
        saved: {type: integer, description: The worker's latest turn that is in the journal.}
