CREATE TABLE "inbox" (
	"id" text PRIMARY KEY NOT NULL,
	"thread" text NOT NULL,
	"sealed" text,
	"attempts" integer DEFAULT 0 NOT NULL,
	"received_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "notices" (
	"id" text PRIMARY KEY NOT NULL,
	"conversation_id" text,
	"channel" text,
	"text" text NOT NULL,
	"mentions" text[] DEFAULT '{}' NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "outbox" (
	"kind" text NOT NULL,
	"id" text NOT NULL,
	"position" bigserial NOT NULL,
	"version" integer DEFAULT 1 NOT NULL,
	CONSTRAINT "outbox_kind_id_pk" PRIMARY KEY("kind","id")
);
--> statement-breakpoint
CREATE TABLE "slack_messages" (
	"key" text PRIMARY KEY NOT NULL,
	"channel" text NOT NULL,
	"ts" text,
	"digest" text NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "messages" (
	"conversation_id" text NOT NULL,
	"segment" integer NOT NULL,
	"position" integer NOT NULL,
	"sealed" text NOT NULL,
	CONSTRAINT "messages_conversation_id_segment_position_pk" PRIMARY KEY("conversation_id","segment","position")
);
--> statement-breakpoint
CREATE TABLE "segments" (
	"conversation_id" text NOT NULL,
	"number" integer NOT NULL,
	"pinned" text NOT NULL,
	"context_tokens" integer DEFAULT 0 NOT NULL,
	CONSTRAINT "segments_conversation_id_number_pk" PRIMARY KEY("conversation_id","number")
);
--> statement-breakpoint
CREATE TABLE "homes" (
	"person" text PRIMARY KEY NOT NULL,
	"state" jsonb NOT NULL,
	"digest" text,
	"seen_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "open_modals" (
	"view_id" text PRIMARY KEY NOT NULL,
	"person" text NOT NULL,
	"kind" text NOT NULL,
	"subject_id" text NOT NULL,
	"digest" text NOT NULL,
	"opened_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "install" (
	"singleton" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"id" text NOT NULL,
	"key_check" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "leases" (
	"name" text PRIMARY KEY NOT NULL,
	"fence" bigint NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "decisions" (
	"proposal_id" text NOT NULL,
	"revision" integer NOT NULL,
	"person" text NOT NULL,
	"choice" text NOT NULL,
	"standing" boolean DEFAULT false NOT NULL,
	"at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "decisions_proposal_id_revision_person_pk" PRIMARY KEY("proposal_id","revision","person")
);
--> statement-breakpoint
CREATE TABLE "proposals" (
	"id" text PRIMARY KEY NOT NULL,
	"run_id" text NOT NULL,
	"position" integer NOT NULL,
	"revision" integer DEFAULT 1 NOT NULL,
	"status" text NOT NULL,
	"detail" text DEFAULT '' NOT NULL,
	"cluster" text NOT NULL,
	"namespace" text,
	"target" text NOT NULL,
	"tools" text[] NOT NULL,
	"reason" text NOT NULL,
	"preview" jsonb NOT NULL,
	"sealed" text NOT NULL,
	"undo_of" text,
	"undoable" boolean DEFAULT false NOT NULL,
	"expires_at" timestamp with time zone NOT NULL,
	"applied_at" timestamp with time zone,
	"sighting" jsonb,
	"outcome" text,
	"next_look_at" timestamp with time zone,
	"news" text
);
--> statement-breakpoint
CREATE TABLE "firings" (
	"run_id" text PRIMARY KEY NOT NULL,
	"lane" text NOT NULL,
	"fingerprint" text,
	"said" text,
	"posts" boolean,
	"at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "incidents" (
	"id" text PRIMARY KEY NOT NULL,
	"group" text NOT NULL,
	"report_id" text NOT NULL,
	"source" text NOT NULL,
	"title" text NOT NULL,
	"url" text,
	"firing" boolean NOT NULL,
	"alerts" jsonb NOT NULL
);
--> statement-breakpoint
CREATE TABLE "observations" (
	"id" bigserial PRIMARY KEY NOT NULL,
	"lane" text NOT NULL,
	"payload" jsonb NOT NULL,
	"received_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reports" (
	"id" text PRIMARY KEY NOT NULL,
	"number" bigserial NOT NULL,
	"conversation_id" text NOT NULL,
	"channel" text,
	"agent" text,
	"cluster" text NOT NULL,
	"reach" jsonb,
	"namespaces" text[],
	"subject" text,
	"subjects" jsonb DEFAULT '[]'::jsonb NOT NULL,
	"objects" text[] DEFAULT '{}' NOT NULL,
	"title" text NOT NULL,
	"reason" text NOT NULL,
	"severity" text NOT NULL,
	"since" timestamp with time zone NOT NULL,
	"finding" jsonb,
	"clear_since" timestamp with time zone,
	"firing" boolean DEFAULT false NOT NULL,
	"chart" jsonb,
	"timeline" jsonb DEFAULT '[]'::jsonb NOT NULL,
	"fingerprint" text NOT NULL,
	"investigated" text,
	"investigated_at" timestamp with time zone,
	"cooldown_ms" bigint NOT NULL,
	"round" integer DEFAULT 0 NOT NULL,
	"result" jsonb,
	"filed_by" text[] DEFAULT '{}' NOT NULL,
	"failure" text,
	"state" text DEFAULT 'open' NOT NULL,
	"opened_at" timestamp with time zone DEFAULT now() NOT NULL,
	"onsets" text[] DEFAULT '{}' NOT NULL,
	"closed_at" timestamp with time zone,
	"closed_by" text,
	"snoozed_until" timestamp with time zone,
	"card_at" timestamp with time zone,
	"digest" text,
	"due_at" timestamp with time zone,
	CONSTRAINT "reports_number_unique" UNIQUE("number"),
	CONSTRAINT "reports_conversation_id_unique" UNIQUE("conversation_id")
);
--> statement-breakpoint
CREATE TABLE "watchers" (
	"cluster" text PRIMARY KEY NOT NULL,
	"agents" text[] DEFAULT '{}' NOT NULL,
	"scanned_at" timestamp with time zone,
	"lost_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "conversations" (
	"id" text PRIMARY KEY NOT NULL,
	"channel" text,
	"thread_ts" text,
	"private" boolean DEFAULT false NOT NULL,
	"listens_to" text,
	"read_up_to" text,
	CONSTRAINT "conversations_thread" UNIQUE("channel","thread_ts")
);
--> statement-breakpoint
CREATE TABLE "run_events" (
	"run_id" text NOT NULL,
	"seq" integer NOT NULL,
	"event" jsonb NOT NULL,
	CONSTRAINT "run_events_run_id_seq_pk" PRIMARY KEY("run_id","seq")
);
--> statement-breakpoint
CREATE TABLE "runs" (
	"id" text PRIMARY KEY NOT NULL,
	"number" bigserial NOT NULL,
	"key" text NOT NULL,
	"conversation_id" text NOT NULL,
	"root_id" text NOT NULL,
	"agent" text NOT NULL,
	"cluster" text NOT NULL,
	"namespaces" text[],
	"touched" text[] DEFAULT '{}' NOT NULL,
	"asker" text NOT NULL,
	"trigger" text NOT NULL,
	"prompt" text NOT NULL,
	"context" text DEFAULT '' NOT NULL,
	"subjects" jsonb DEFAULT '[]'::jsonb NOT NULL,
	"status" text DEFAULT 'queued' NOT NULL,
	"attempts" integer DEFAULT 0 NOT NULL,
	"stopped_by" text,
	"made_by" text,
	"tokens" integer DEFAULT 0 NOT NULL,
	"cost" double precision,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	"ended_at" timestamp with time zone,
	CONSTRAINT "runs_number_unique" UNIQUE("number"),
	CONSTRAINT "runs_key_unique" UNIQUE("key")
);
--> statement-breakpoint
CREATE TABLE "spend" (
	"day" date NOT NULL,
	"agent" text NOT NULL,
	"cluster" text NOT NULL,
	"tokens" bigint NOT NULL,
	"cost" double precision NOT NULL,
	CONSTRAINT "spend_day_agent_cluster_pk" PRIMARY KEY("day","agent","cluster")
);
--> statement-breakpoint
CREATE TABLE "uploads" (
	"conversation_id" text NOT NULL,
	"id" text NOT NULL,
	"sealed" text NOT NULL,
	"at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "uploads_conversation_id_id_pk" PRIMARY KEY("conversation_id","id")
);
--> statement-breakpoint
CREATE TABLE "agent_versions" (
	"name" text NOT NULL,
	"version" integer NOT NULL,
	"spec" jsonb NOT NULL,
	CONSTRAINT "agent_versions_name_version_pk" PRIMARY KEY("name","version")
);
--> statement-breakpoint
CREATE TABLE "agents" (
	"name" text PRIMARY KEY NOT NULL,
	"spec" jsonb NOT NULL,
	"version" integer NOT NULL,
	"automatic" jsonb NOT NULL,
	"resource" text
);
--> statement-breakpoint
CREATE TABLE "api_tokens" (
	"name" text PRIMARY KEY NOT NULL,
	"person" text NOT NULL,
	"digest" text NOT NULL,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "api_tokens_digest_unique" UNIQUE("digest")
);
--> statement-breakpoint
CREATE TABLE "audit" (
	"id" bigserial PRIMARY KEY NOT NULL,
	"at" timestamp with time zone DEFAULT now() NOT NULL,
	"actor" text NOT NULL,
	"via" text NOT NULL,
	"action" text NOT NULL,
	"cluster" text,
	"subject" text NOT NULL,
	"detail" jsonb NOT NULL
);
--> statement-breakpoint
CREATE TABLE "settings" (
	"kind" text NOT NULL,
	"name" text NOT NULL,
	"value" jsonb NOT NULL,
	CONSTRAINT "settings_kind_name_pk" PRIMARY KEY("kind","name")
);
--> statement-breakpoint
CREATE TABLE "processes" (
	"id" text PRIMARY KEY NOT NULL,
	"stages" jsonb NOT NULL,
	"slack" text,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "recommendations" (
	"channel" text PRIMARY KEY NOT NULL,
	"items" jsonb NOT NULL,
	"total" integer NOT NULL,
	"unchecked" text[] NOT NULL,
	"told" jsonb NOT NULL,
	"reviewed_at" timestamp with time zone NOT NULL,
	"posted_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "stage_results" (
	"stage" text PRIMARY KEY NOT NULL,
	"last_success_at" timestamp with time zone,
	"last_failure_at" timestamp with time zone,
	"last_failure" text,
	"failures_in_a_row" integer DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE TABLE "grant_passes" (
	"pin_id" text NOT NULL,
	"conversation_id" text NOT NULL,
	"approver" text NOT NULL,
	"calls_left" integer NOT NULL,
	"expires_at" timestamp with time zone NOT NULL,
	CONSTRAINT "grant_passes_pin_id_conversation_id_pk" PRIMARY KEY("pin_id","conversation_id")
);
--> statement-breakpoint
CREATE TABLE "grant_pins" (
	"id" text PRIMARY KEY NOT NULL,
	"agent" text NOT NULL,
	"server" text NOT NULL,
	"tool" text NOT NULL,
	"grant" text NOT NULL,
	"admin" text NOT NULL,
	"digest" text NOT NULL,
	"definition" text NOT NULL,
	"suspended" boolean DEFAULT false NOT NULL,
	CONSTRAINT "grant_pins_tool" UNIQUE("server","tool","agent")
);
--> statement-breakpoint
CREATE TABLE "tool_server_states" (
	"name" text PRIMARY KEY NOT NULL,
	"address" text NOT NULL,
	"tools" json NOT NULL,
	"skipped" integer NOT NULL,
	"problem" text,
	"checked_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
ALTER TABLE "decisions" ADD CONSTRAINT "decisions_proposal_id_proposals_id_fk" FOREIGN KEY ("proposal_id") REFERENCES "public"."proposals"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "proposals" ADD CONSTRAINT "proposals_run_id_runs_id_fk" FOREIGN KEY ("run_id") REFERENCES "public"."runs"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "firings" ADD CONSTRAINT "firings_run_id_runs_id_fk" FOREIGN KEY ("run_id") REFERENCES "public"."runs"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "incidents" ADD CONSTRAINT "incidents_report_id_reports_id_fk" FOREIGN KEY ("report_id") REFERENCES "public"."reports"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "reports" ADD CONSTRAINT "reports_conversation_id_conversations_id_fk" FOREIGN KEY ("conversation_id") REFERENCES "public"."conversations"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "run_events" ADD CONSTRAINT "run_events_run_id_runs_id_fk" FOREIGN KEY ("run_id") REFERENCES "public"."runs"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "runs" ADD CONSTRAINT "runs_conversation_id_conversations_id_fk" FOREIGN KEY ("conversation_id") REFERENCES "public"."conversations"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "uploads" ADD CONSTRAINT "uploads_conversation_id_conversations_id_fk" FOREIGN KEY ("conversation_id") REFERENCES "public"."conversations"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "agent_versions" ADD CONSTRAINT "agent_versions_name_agents_name_fk" FOREIGN KEY ("name") REFERENCES "public"."agents"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "grant_passes" ADD CONSTRAINT "grant_passes_pin_id_grant_pins_id_fk" FOREIGN KEY ("pin_id") REFERENCES "public"."grant_pins"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "grant_passes" ADD CONSTRAINT "grant_passes_conversation_id_conversations_id_fk" FOREIGN KEY ("conversation_id") REFERENCES "public"."conversations"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "grant_pins" ADD CONSTRAINT "grant_pins_agent_agents_name_fk" FOREIGN KEY ("agent") REFERENCES "public"."agents"("name") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "inbox_unhandled" ON "inbox" USING btree ("thread") WHERE "inbox"."sealed" is not null;--> statement-breakpoint
CREATE INDEX "inbox_received" ON "inbox" USING btree ("received_at");--> statement-breakpoint
CREATE INDEX "proposals_run" ON "proposals" USING btree ("run_id","position");--> statement-breakpoint
CREATE INDEX "proposals_target" ON "proposals" USING btree ("target");--> statement-breakpoint
CREATE INDEX "proposals_open" ON "proposals" USING btree ("status") WHERE "proposals"."status" in ('pending', 'approved', 'applying');--> statement-breakpoint
CREATE INDEX "proposals_watched" ON "proposals" USING btree ("next_look_at") WHERE "proposals"."next_look_at" is not null;--> statement-breakpoint
CREATE INDEX "proposals_news" ON "proposals" USING btree ("run_id") WHERE "proposals"."news" = 'due';--> statement-breakpoint
CREATE INDEX "firings_lane" ON "firings" USING btree ("lane","at");--> statement-breakpoint
CREATE INDEX "firings_unsettled" ON "firings" USING btree ("run_id") WHERE "firings"."posts" is null;--> statement-breakpoint
CREATE INDEX "incidents_group" ON "incidents" USING btree ("group");--> statement-breakpoint
CREATE INDEX "incidents_report" ON "incidents" USING btree ("report_id");--> statement-breakpoint
CREATE INDEX "observations_lane" ON "observations" USING btree ("lane","id");--> statement-breakpoint
CREATE INDEX "reports_subject" ON "reports" USING btree ("subject");--> statement-breakpoint
CREATE INDEX "reports_open" ON "reports" USING btree ("cluster") WHERE "reports"."state" = 'open';--> statement-breakpoint
CREATE INDEX "reports_cards" ON "reports" USING btree ("channel","card_at");--> statement-breakpoint
CREATE INDEX "reports_digest" ON "reports" USING btree ("digest");--> statement-breakpoint
CREATE INDEX "reports_due" ON "reports" USING btree ("due_at") WHERE "reports"."due_at" is not null;--> statement-breakpoint
CREATE INDEX "runs_conversation" ON "runs" USING btree ("conversation_id","number");--> statement-breakpoint
CREATE INDEX "runs_agent" ON "runs" USING btree ("agent","number");--> statement-breakpoint
CREATE INDEX "runs_root" ON "runs" USING btree ("root_id");--> statement-breakpoint
CREATE INDEX "runs_unfinished" ON "runs" USING btree ("conversation_id") WHERE "runs"."ended_at" is null;--> statement-breakpoint
CREATE INDEX "audit_at" ON "audit" USING btree ("at");