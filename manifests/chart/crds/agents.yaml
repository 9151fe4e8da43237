# Made by "npm run crd" from the agent's schema. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agents.countersign.dev
spec:
  group: countersign.dev
  scope: Namespaced
  names:
    kind: Agent
    plural: agents
    singular: agent
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Display name
          type: string
          jsonPath: .spec.displayName
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required:
                - displayName
                - instruction
              properties:
                displayName:
                  type: string
                description:
                  type: string
                icon:
                  type: string
                enabled:
                  type: boolean
                instruction:
                  type: string
                channel:
                  type: string
                model:
                  type: string
                scope:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    clusters:
                      type: array
                      items:
                        type: string
                    namespaces:
                      type: array
                      items:
                        type: string
                    workspace:
                      type: string
                    labelSelector:
                      type: string
                tools:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required:
                      - name
                    properties:
                      name:
                        type: string
                      approval:
                        type: string
                        enum:
                          - automatic
                          - manual
                toolServers:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required:
                      - name
                    properties:
                      name:
                        type: string
                      tools:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                            - name
                            - grant
                          properties:
                            name:
                              type: string
                            grant:
                              type: string
                              enum:
                                - ask
                                - ask-once
                                - allow
                                - block
                budgets:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    iterations:
                      type: integer
                    toolCalls:
                      type: integer
                    tokensPerRun:
                      type: integer
                    tokensPerDay:
                      type: integer
                triggers:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required:
                      - type
                    properties:
                      type:
                        type: string
                        enum:
                          - schedule
                          - change
                          - incident
                          - deploy
                      every:
                        type: string
                        enum:
                          - hour
                          - day
                          - week
                          - month
                      at:
                        type: string
                      weekday:
                        type: string
                        enum:
                          - sunday
                          - monday
                          - tuesday
                          - wednesday
                          - thursday
                          - friday
                          - saturday
                      day:
                        type: integer
                      cron:
                        type: string
                      timeZone:
                        type: string
                      kinds:
                        type: array
                        items:
                          type: string
                      events:
                        type: array
                        items:
                          type: string
                          enum:
                            - created
                            - updated
                            - deleted
                      cooldown:
                        type: string
                      sources:
                        type: array
                        items:
                          type: string
                          enum:
                            - alertmanager
                            - grafana
                            - pagerduty
                            - generic
                            - manual
                            - cluster
                            - argocd
                            - flux
                            - github
                      matchers:
                        type: array
                        items:
                          type: string
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration:
                  type: integer
                conditions:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      lastTransitionTime:
                        type: string
