# A sidecar that profiles the pod's application and pushes to Pyroscope.
#
# Replace both images: the sidecar's needs pyweft, libcurl4, ca-certificates and procps. Then
#
#   kubectl create secret generic pyroscope --from-file=token=./token
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      shareProcessNamespace: true
      containers:
        - name: app
          image: registry.example.com/shop
          command: [gunicorn, --workers, "4", shop.wsgi]
        - name: pyweft
          image: registry.example.com/pyweft
          command:
            - sh
            - -c
            # The brackets keep pgrep from finding this script.
            - |
              until pid=$(pgrep --oldest --full '[g]unicorn'); do sleep 1; done
              exec pyweft watch -p "$pid" --dir /var/lib/pyweft --keep 128M --spool 64M \
                --pyroscope https://pyroscope.example.com --service shop \
                --label namespace="$NAMESPACE" --label node="$NODE"
          env:
            - name: PYWEFT_PYROSCOPE_TOKEN_FILE
              value: /etc/pyweft/token
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            # SYS_PTRACE is enough to profile. DAC_READ_SEARCH adds the native frames of waits, if
            # the application runs as another user and the cluster drops root's DAC_OVERRIDE.
            #
            # The application cannot load the sampler from this image, so running threads have only
            # their Python frames without BPF. That needs BPF and PERFMON, or SYS_ADMIN on a node
            # whose kernel.perf_event_paranoid is above 2, as Debian and Ubuntu set it.
            capabilities: {add: [SYS_PTRACE]}
          resources:
            # No CPU limit: a throttled profiler would miss samples.
            requests: {cpu: 10m, memory: 96Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: profiles, mountPath: /var/lib/pyweft}
            - {name: token, mountPath: /etc/pyweft, readOnly: true}
      volumes:
        - name: profiles
          emptyDir: {sizeLimit: 256Mi} # outlives a restart of the container, but not the pod
        - name: token
          secret: {secretName: pyroscope}
