# Every manifest that each kind may have. `sequence.rs` explains the notation.
parts:
  - &texts {a?: {$one: ["1", "2", ""]}, b?: x, example.com/c?: "true"}
  - &metadata {labels?: *texts, annotations?: *texts}
  - &selector {matchLabels: {app: web}}
  - &anySelector
    matchLabels?: {app?: {$one: [web, db]}, tier?: front}
    matchExpressions?: {$some: [{key: a, operator: Exists}, {key: b, operator: In, values: {$many: [p, q]}}]}
  - &probe
    $merge:
      $one:
        - httpGet: {port: {$one: [80, http]}, path?: /up, scheme?: HTTPS, httpHeaders?: {$some: [{name: A, value: b}]}}
        - tcpSocket: {port: 80}
        - exec: {command: {$many: [check, now]}}
        - grpc: {port: 90}
    periodSeconds?: {$one: [5, 10]}
  - &value
    $one:
      - {value?: {$one: ["1", "2", ""]}}
      - valueFrom:
          $one:
            - fieldRef: {fieldPath: {$one: [metadata.name, status.podIP]}, apiVersion?: v1}
            - secretKeyRef: {name: s, key: k, optional?: {$one: [true, false]}}
            - configMapKeyRef: {name: c, key: k}
            - resourceFieldRef: {resource: limits.cpu, divisor?: {$one: [1m, 1]}}
  - &source
    $one:
      - {}
      - emptyDir: {medium?: Memory, sizeLimit?: {$one: [1Gi, 1024Mi]}}
      - configMap: {name: {$one: [c, d]}, defaultMode?: 256, items?: {$some: [{key: k, path: p}]}}
      - secret: {secretName: s, optional?: true}
      - persistentVolumeClaim: {claimName: c, readOnly?: {$one: [true, false]}}
      - projected: {sources: {$many: [{configMap: {name: c}}, {serviceAccountToken: {path: t}}]}}
  - &app
    name: app
    image: {$one: ["example.com/app:1", "example.com/app:2", "example.com/app:latest"]}
    imagePullPolicy?: {$one: [Always, IfNotPresent]}
    args?: {$some: [a, b, c]}
    env?: {$some: [{name: A, $merge: *value}, {name: B, $merge: *value}, {name: C}, {$rare: {name: A, value: again}}]}
    envFrom?: {$some: [{configMapRef: {name: c}, prefix?: P}, {secretRef: {name: s}}]}
    ports?:
      $some:
        - {containerPort: {$one: [80, 81]}, name?: http, protocol?: TCP}
        - {containerPort: 53, name?: dns}
        - {$rare: {containerPort: 53, protocol: UDP, name?: dns-udp}}
        - {$rare: {containerPort: 80, name?: again}}
    resources?:
      limits?: {cpu?: {$one: [1, "1", 1000m, 1.5, "2"]}, memory?: {$one: [1Gi, 1024Mi, 1073741824, 2e9, 1.5Gi]}}
      requests?: {cpu?: {$one: [0.5, 500m, "0.1", 0]}, memory?: {$one: [64Mi, 0.5Gi]}}
    readinessProbe?: *probe
    lifecycle?: {preStop?: {$one: [{exec: {command: [stop]}}, {httpGet: {port: 80}}]}}
    securityContext?: {runAsUser?: {$one: [0, 1000]}, privileged?: false, capabilities?: {drop?: {$some: [ALL, KILL]}}}
    volumeMounts?: {$some: [{name: data, mountPath: {$one: [/a, /b]}, readOnly?: true}, {name: more, mountPath: /c}]}
  - &pod
    containers: {$many: [*app, {$rare: {name: side, image: "example.com/side:1", args?: [a]}}]}
    initContainers?: {$some: [{name: one, image: "example.com/one:1"}, {name: two, image: "example.com/two:1"}]}
    volumes?: {$some: [{name: data, $merge: *source}, {name: more, emptyDir: {}}]}
    $merge:
      $one:
        - {serviceAccountName?: {$one: [old, new, ""]}}
        - {serviceAccount?: {$one: [old, new]}}
        - {serviceAccountName: both, serviceAccount?: both}
    automountServiceAccountToken?: {$one: [true, false]}
    terminationGracePeriodSeconds?: {$one: [0, 30, 60]}
    nodeSelector?: *texts
    imagePullSecrets?: {$some: [{name: a}, {name: b}]}
    tolerations?: {$some: [{key: a, operator: Exists}, {key: b, value?: c}]}
    securityContext?:
      fsGroup?: 1
      seccompProfile?: {$one: [{type: RuntimeDefault}, {type: Localhost, localhostProfile: p}]}
    affinity?:
      podAntiAffinity?:
        requiredDuringSchedulingIgnoredDuringExecution?: {$some: [{topologyKey: zone, labelSelector?: *anySelector}]}
  - &template
    metadata: {labels: {app: web, tier?: front}, annotations?: *texts, creationTimestamp?: null}
    spec: *pod
  - &backend
    $one:
      - service: {name: web, port: {$one: [{number: 80}, {name: http}]}}
      - resource: {apiGroup: example.com, kind: Bucket, name: b}
  - &peers {$some: [{podSelector: *anySelector}, {namespaceSelector: *anySelector}]}
  - &policyPorts {$some: [{port: {$one: [80, http]}, protocol?: TCP}, {port: 80, protocol: UDP, endPort?: 90}]}
  - &target {$one: [{type: Utilization, averageUtilization: 50}, {type: AverageValue, averageValue: {$one: [0.5, 500m]}}]}
  - &scaling
    stabilizationWindowSeconds?: {$one: [0, 60]}
    selectPolicy?: Min
    policies?: {$many: [{type: Pods, value: 1, periodSeconds: 60}, {type: Percent, value: 10, periodSeconds: 30}]}

kinds:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: *metadata
    spec:
      selector: *selector
      template: *template
      replicas?: {$one: [0, 1, 3]}
      paused?: {$one: [true, false]}
      revisionHistoryLimit?: {$one: [0, 10]}
      strategy?:
        $one:
          - {type: Recreate, rollingUpdate?: null}
          - {type?: RollingUpdate, rollingUpdate?: {maxSurge?: {$one: [1, 50%]}, maxUnavailable?: {$one: [0, 25%]}}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: *metadata
    spec:
      selector: *selector
      serviceName: web
      template: *template
      replicas?: {$one: [0, 1, 3]}
      minReadySeconds?: {$one: [0, 5]}
      updateStrategy?:
        $one:
          - {type: OnDelete, rollingUpdate?: null}
          - {type?: RollingUpdate, rollingUpdate?: {partition?: {$one: [0, 1]}}}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: *metadata
    spec:
      selector: *selector
      template: *template
      updateStrategy?:
        $one:
          - {type: OnDelete, rollingUpdate?: null}
          - {type?: RollingUpdate, rollingUpdate?: {$one: [{maxUnavailable?: 2}, {maxSurge: 1, maxUnavailable: 0}]}}
  - apiVersion: batch/v1
    kind: CronJob
    metadata: *metadata
    spec:
      schedule: {$one: ["0 0 1 1 *", "@yearly"]}
      suspend?: {$one: [true, false]}
      concurrencyPolicy?: {$one: [Allow, Forbid]}
      jobTemplate:
        metadata?: *metadata
        spec:
          backoffLimit?: {$one: [0, 6]}
          template: {metadata?: *metadata, spec: {restartPolicy: {$one: [Never, OnFailure]}, $merge: *pod}}
  - apiVersion: v1
    kind: Service
    metadata: *metadata
    spec:
      selector?: *texts
      publishNotReadyAddresses?: {$one: [true, false]}
      ports:
        $many:
          - {name: {$one: [http, web]}, port: {$one: [80, 81]}, targetPort?: {$one: [8080, http]}, protocol?: TCP}
          - {name: dns, port: 53, appProtocol?: dns}
          - {$rare: {name: dns-udp, port: 53, protocol: UDP}}
      $merge:
        $one:
          - {type?: ClusterIP, internalTrafficPolicy?: {$one: [Local, Cluster]}}
          - {type: NodePort, externalTrafficPolicy?: {$one: [Local, Cluster]}}
          - {type: LoadBalancer, externalTrafficPolicy?: Local, allocateLoadBalancerNodePorts?: {$one: [true, false]}}
          - {type: ExternalName, externalName: db.default.svc.cluster.local}
      $merge-affinity:
        $one:
          - {sessionAffinity?: None}
          - {sessionAffinity: ClientIP, sessionAffinityConfig?: {clientIP?: {timeoutSeconds?: 60}}}
  - apiVersion: v1
    kind: ConfigMap
    metadata: *metadata
    immutable?: false
    $merge:
      $one:
        - {data?: {a?: {$one: ["1", "2", ""]}, b?: "two\nlines\n"}, binaryData?: {c?: AAE=}}
        - {data?: {c?: text}, binaryData?: {a?: {$one: [AAE=, ""]}}}
  - apiVersion: v1
    kind: Secret
    metadata: *metadata
    type?: Opaque
    data?: {a?: {$one: [YQ==, Yg==, ""]}, b?: Yg==}
    stringData?: {b?: {$one: [b, other]}, c?: {$one: [c, ""]}}
  - apiVersion: v1
    kind: ServiceAccount
    metadata: *metadata
    automountServiceAccountToken?: {$one: [true, false]}
    imagePullSecrets?: {$some: [{name: a}, {name: b}]}
    secrets?: {$some: [{name: a}, {name: b}, {name: c}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: *metadata
    spec:
      ingressClassName?: {$one: [a, b]}
      tls?: {$some: [{hosts?: {$some: [a.example.com, b.example.com]}, secretName?: s}]}
      $merge:
        $one:
          - {defaultBackend: *backend, rules?: []}
          - defaultBackend?: *backend
            rules:
              $many:
                - host?: a.example.com
                  http: {paths: {$many: [{path: /, pathType: {$one: [Prefix, Exact]}, backend: *backend}]}}
                - {host: b.example.com}
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: *metadata
    spec:
      podSelector: *anySelector
      policyTypes?: {$some: [Ingress, Egress]}
      ingress?: {$some: [{from?: *peers, ports?: *policyPorts}, {}]}
      egress?: {$some: [{to?: *peers, ports?: *policyPorts}]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: *metadata
    rules?:
      $some:
        - {apiGroups: [""], resources: {$many: [pods, services]}, verbs: {$many: [get, list]}}
        - {apiGroups: [apps], resources: [deployments], verbs: [get], resourceNames?: {$some: [a, b]}}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: *metadata
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {$one: [nothing, nobody]}}
      minReplicas?: {$one: [1, 2]}
      maxReplicas: {$one: [3, 4]}
      metrics?:
        $some:
          - {type: Resource, resource: {name: cpu, target: *target}}
          - {type: Pods, pods: {metric: {name: m}, target: {type: AverageValue, averageValue: {$one: [1k, 1000]}}}}
      behavior?: {scaleUp?: *scaling, scaleDown?: *scaling}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: *metadata
    spec:
      selector?: *anySelector
      $merge: {$one: [{minAvailable?: {$one: [0, 1, 50%]}}, {maxUnavailable?: {$one: [1, 50%]}}]}
  - apiVersion: GROUP/v1
    kind: Widget
    metadata: *metadata
    spec?:
      text?: {$one: [a, b, ""]}
      defaulted?: {$one: [1, 2]}
      nullable?: {$one: [a, b, null]}
      nested?: {flag?: {$one: [true, false]}, inner?: {text?: a, mode?: {$one: [auto, manual]}}}
      map?: *texts
      keyed?: {$some: [{name: a, text?: {$one: [p, q]}, weight?: 2, map?: *texts}, {name: b}, {name: c, weight?: 1}]}
      set?: {$some: [a, b, c]}
      atomic?: {$some: [{text?: {$one: [p, q]}, weight?: 2}, {text: r}]}
      free?:
        a?: {$one: [0, 0.5, "", false, {b?: 1, c?: {d?: 1}}, {$some: [1, {e: 1}]}]}
        f?: {g?: text}

widget:
  type: object
  properties:
    text: &text {type: string}
    defaulted: &number {type: integer, default: 1}
    nullable: {type: string, nullable: true}
    nested:
      type: object
      properties:
        flag: {type: boolean}
        inner: {type: object, properties: {text: *text, mode: {type: string, default: auto}}}
    map: &map {type: object, additionalProperties: *text}
    keyed:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      items: {type: object, required: [name], properties: {name: *text, text: *text, weight: *number, map: *map}}
    set: {type: array, x-kubernetes-list-type: set, items: *text}
    atomic: {type: array, items: {type: object, properties: {text: *text, weight: *number}}}
    free: {type: object, x-kubernetes-preserve-unknown-fields: true}
