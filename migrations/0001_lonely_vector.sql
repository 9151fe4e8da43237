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
ALTER TABLE "grant_passes" ADD CONSTRAINT "grant_passes_pin_id_grant_pins_id_fk" FOREIGN KEY ("pin_id") REFERENCES "public"."grant_pins"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "grant_passes" ADD CONSTRAINT "grant_passes_conversation_id_conversations_id_fk" FOREIGN KEY ("conversation_id") REFERENCES "public"."conversations"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "grant_pins" ADD CONSTRAINT "grant_pins_agent_agents_name_fk" FOREIGN KEY ("agent") REFERENCES "public"."agents"("name") ON DELETE cascade ON UPDATE no action;